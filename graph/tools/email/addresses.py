"""Read an email's recipients, among them colleagues who are named by a mention."""

import re
from collections.abc import Awaitable, Callable

from graph.errors import ToolError
from graph.text import shorten

MAX_RECIPIENTS = 100
MAX_NAME_CHARS = 100

CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# Mail programs decode whatever follows this, and would show other text than was approved.
ENCODED_WORD = "=?"
# A comma inside quotes belongs to a name, as in "Member, Sample" <member@example.com>.
_RECIPIENT = re.compile(r'(?:"[^"]*"|[^,;，；、])+')
# Models often copy the name that stands before a mention.
_MENTION = re.compile(r"(?:@?[^<>@]*)<@([A-Z0-9_]+)(?:\|[^<>]*)?>\)?")

AddressOf = Callable[[str], Awaitable[str]]
"""Takes a person's id. Raises `ToolError` with the reason if their address cannot be had."""


async def read_recipients(text: str, address_of: AddressOf) -> dict[str, str]:
    """Each address, with its display name or an empty one."""
    if CONTROL.search(text):
        raise ToolError("Write the addresses on one line, separated by commas.")
    entries = [entry.strip() for entry in _RECIPIENT.findall(text) if entry.strip()]
    if len(entries) > MAX_RECIPIENTS:
        raise ToolError(f"Give at most {MAX_RECIPIENTS} addresses.")
    recipients = {}
    for entry in entries:
        mention = _MENTION.fullmatch(entry)
        address, name = read_address(await address_of(mention[1]) if mention else entry)
        recipients[address] = name
    return recipients


def read_address(entry: str) -> tuple[str, str]:
    from email_validator import EmailNotValidError, validate_email

    invalid = f"{shorten(entry, 80)!r} is not a valid address."
    try:
        parsed = validate_email(
            entry,
            check_deliverability=False,
            test_environment=True,  # Allows the reserved domain `.test`, for trying things out.
            allow_display_name=True,
            allow_smtputf8=False,
        )
    except EmailNotValidError as error:
        raise ToolError(f"{invalid} {error}") from None
    # Some servers relay someone%outside.org@example.com to outside.org, past the allowed domains.
    if re.search("[%!]", parsed.local_part) or ENCODED_WORD in entry:
        raise ToolError(f"{invalid} Mail servers give a special meaning to %, ! and =?.")
    name = parsed.display_name or ""
    if len(name) > MAX_NAME_CHARS:
        raise ToolError(f"{invalid} Keep the name within {MAX_NAME_CHARS} characters.")
    return f"{parsed.local_part}@{parsed.ascii_domain}", name


def ascii_domain(address: str) -> str:
    """The domain of an address, or a bare domain, in the one spelling that DNS knows."""
    from email_validator import EmailNotValidError, validate_email

    domain = address.rpartition("@")[2].strip().lower()
    try:
        return validate_email(f"user@{domain}", check_deliverability=False).ascii_domain
    except EmailNotValidError:
        return domain  # An operator may name a host that is not public, such as localhost.
