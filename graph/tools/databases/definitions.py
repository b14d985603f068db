"""The operator's page of what the business's words mean. Its SQL blocks are verified queries."""

from pathlib import Path

from markdown_it import MarkdownIt

from graph.errors import SetupError
from graph.text import storable
from graph.tools.files.decoding import decode

MAX_CHARACTERS = 40_000


def read_definitions(name: str, path: Path | None) -> str:
    if path is None:
        return ""
    try:
        page = storable(decode(path.read_bytes()).text).strip()
    except OSError as error:
        raise SetupError(
            f"Cannot read {path}, the definitions of [databases.{name}]: {error.strerror}."
        ) from None
    if len(page) > MAX_CHARACTERS:
        raise SetupError(
            f"{path} is over the limit of {MAX_CHARACTERS:,} characters for definitions. Shorten it."
        )
    return page


def verified_queries(page: str) -> list[str]:
    blocks = [token for token in MarkdownIt().parse(page) if token.type == "fence"]
    return [block.content for block in blocks if block.info.strip().lower() == "sql"]


def is_verified(sql: str, page: str) -> bool:
    return _words(sql) in map(_words, verified_queries(page))


def _words(sql: str) -> list[str]:
    return sql.strip().removesuffix(";").split()
