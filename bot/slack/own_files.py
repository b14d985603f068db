"""Slack's own kinds of file, which nobody uploaded: emails, canvases, lists and clips."""

from typing import Any

File = dict[str, Any]

# A message carries only part of these, and `files.info` has the rest.
_KINDS = {"email": "email", "quip": "canvas", "canvas": "canvas", "list": "list"}
_POSTS = ("space", "post", "docs")


def kind_of(file: File) -> str | None:
    if file.get("subtype") in ("slack_audio", "slack_video"):
        return "clip"
    mode = str(file.get("mode"))
    return "post" if mode in _POSTS else _KINDS.get(mode)


def email_heading(file: File) -> str:
    """The lines that Slack shows above an email's words."""
    fields = {
        "From": _addresses(file.get("from")),
        "To": _addresses(file.get("to")),
        "Cc": _addresses(file.get("cc")),
        "Date": (file.get("headers") or {}).get("date"),
        "Subject": file.get("subject") or file.get("title"),
        "Attachments, which I cannot open": ", ".join(
            str(attached.get("filename")) for attached in file.get("attachments") or ()
        ),
    }
    return "\n".join(f"{name}: {' '.join(str(value).split())}" for name, value in fields.items() if value)


def _addresses(people: list[dict[str, str]] | None) -> str:
    return ", ".join(person.get("original") or person.get("address") or "" for person in people or ())
