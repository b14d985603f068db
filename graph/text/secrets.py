"""Keep secrets out of logs, prompts and messages, even when a library's error quotes one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

# Replacing anything shorter would mangle ordinary words, such as the placeholder key "none".
_SHORTEST_SECRET = 8
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}")
_URL_PASSWORD = re.compile(r"(?<=://)([^\s:/@]*):([^\s/@]+)@")
_secrets: set[str] = set()
_in_use: list[str] = []
_plain_passwords: dict[str, re.Pattern[str]] = {}
"""Passwords such as `postgres`, each with the places where it stands as a password and not as a word."""


def conceal(secret: str | None) -> None:
    """Hide this value from now on. For a URL, that means its password."""
    if secret and "://" in secret:
        for _, password in _URL_PASSWORD.findall(secret):
            conceal_password(password)
            conceal_password(unquote(password))
    elif secret and len(secret) >= _SHORTEST_SECRET and secret not in _plain_passwords:
        _secrets.add(secret)


@contextmanager
def concealing(token: str) -> Iterator[None]:
    """Hide a person's token only while it is in use, since there is no end to their number."""
    _in_use.append(token)
    try:
        yield
    finally:
        _in_use.remove(token)


def conceal_password(password: str | None) -> None:
    """As `conceal`, but a short password or a plain word is hidden only as `:word@` or `password=word`."""
    if not password:
        return
    if len(password) >= _SHORTEST_SECRET and not _PLAIN_WORD.fullmatch(password):
        _secrets.add(password)
        return
    word = re.escape(password)
    _plain_passwords[password] = re.compile(rf"""(:(?={word}@)|(?i:password) ?= ?["']?){word}(?!\w)""")
    _secrets.discard(password)


def hide_secrets(text: str) -> str:
    """For requests, results and answers: only our own secrets go, so code and data stay as they are."""
    for secret in sorted([*_secrets, *_in_use], key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    # A copy, since another thread may be concealing.
    for password, places in _plain_passwords.copy().items():
        if password in text:
            text = places.sub(r"\1[hidden]", text)
    return text


def without_unfinished_secret(text: str) -> str:
    """For text that is still being written: drop an end that may turn out to be the start of a secret."""
    end = len(text)
    for secret in (*_secrets, *_plain_passwords):
        start = text.find(secret[0], max(len(text) - len(secret), 0))
        while 0 <= start < end and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1)
        end = start if 0 <= start < end else end
    return text[:end]


def redact(text: str) -> str:
    """For logs and errors: the password of any URL goes as well."""
    return _URL_PASSWORD.sub(r"\1:[hidden]@", hide_secrets(text))
