"""Keep secrets out of logs, prompts and messages, even when a library's error quotes one."""

import re
from urllib.parse import unquote

# Replacing anything shorter would mangle ordinary words, such as the placeholder key "none".
_SHORTEST_SECRET = 8
_URL_PASSWORD = re.compile(r"(?<=://)([^\s:/@]*):([^\s/@]+)@")
_secrets: set[str] = set()


def conceal(secret: str | None) -> None:
    """Have `redact` hide this value from now on. For a URL, that means its password."""
    if not secret:
        return
    if "://" in secret:
        passwords = [password for _, password in _URL_PASSWORD.findall(secret)]
        values = [*passwords, *map(unquote, passwords)]
    else:
        values = [secret]
    _secrets.update(value for value in values if len(value) >= _SHORTEST_SECRET)


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return _URL_PASSWORD.sub(r"\1:[hidden]@", text)
