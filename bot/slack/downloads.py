"""Fetch a shared file, or say why not."""

from typing import Any

import aiohttp
from yarl import URL

from bot.slack.client import SlackClient, SlackError, with_retry
from graph.thread.files import MAX_FILE_BYTES

_SLACK_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com", "files.slack-gov.com"}
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)
_MOST_REDIRECTS = 3
_DELETED = "it has been deleted"
_TOO_LARGE = f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB. Share a smaller part of it"
_SIGN_IN_PAGE = "Slack sent its sign-in page instead. An admin should give the app the files:read scope"


class Unreadable(Exception):
    """The message completes the sentence "I couldn't read this file: ..."."""


async def download(client: SlackClient, file: dict[str, Any]) -> tuple[str, bytes]:
    """The file's name and content."""
    try:
        if file.get("file_access") == "check_file_info":  # Slack Connect sends only a stub
            file = (await with_retry(lambda: client.files_info(file=file["id"])))["file"]
        url = _address_of(file)
        return file.get("name") or file["id"], await with_retry(lambda: _fetch(client, url, file), seconds=15)
    except SlackError as error:
        is_gone = error.code in {"file_deleted", "file_not_found"}
        cause = _DELETED if is_gone else f"Slack would not hand it over ({error}). Share it again"
        raise Unreadable(cause) from None


def _address_of(file: dict[str, Any]) -> URL:
    if file.get("mode") == "tombstone":
        raise Unreadable(_DELETED)
    if file.get("is_external"):
        raise Unreadable("it is a link to another service. Download it and share the file itself")
    if (file.get("size") or 0) > MAX_FILE_BYTES:
        raise Unreadable(_TOO_LARGE)
    if not (address := file.get("url_private_download") or file.get("url_private")):
        raise Unreadable("Slack gives no way to download it. Share it again")
    return URL(address)


async def _fetch(client: SlackClient, url: URL, file: dict[str, Any]) -> bytes:
    headers = {"Authorization": f"Bearer {client.token}"}
    if not _may_see_token(client, url):
        raise Unreadable("it is not hosted by Slack. Download it and share the file itself")
    try:
        for _ in range(_MOST_REDIRECTS):
            async with client.session.get(
                url, headers=headers, allow_redirects=False, timeout=_TIMEOUT
            ) as reply:
                if "Location" not in reply.headers:
                    return await _content_of(reply, file)
                url = url.join(URL(reply.headers["Location"]))
            if not _may_see_token(client, url):
                break
    except (aiohttp.ClientError, TimeoutError):
        raise SlackError("no_reply", is_uncertain=True) from None
    raise Unreadable(_SIGN_IN_PAGE)


def _may_see_token(client: SlackClient, url: URL) -> bool:
    if not url.absolute:
        return False
    return url.origin() == URL(client.base_url).origin() or (
        url.scheme == "https" and url.host in _SLACK_FILE_HOSTS
    )


async def _content_of(reply: aiohttp.ClientResponse, file: dict[str, Any]) -> bytes:
    if reply.status in (404, 410):
        raise Unreadable(_DELETED)
    if reply.status != 200:
        raise SlackError(f"http_{reply.status}", is_uncertain=reply.status >= 500 or reply.status == 429)
    chunks, size = [], 0
    async for chunk in reply.content.iter_any():
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise Unreadable(_TOO_LARGE)
        chunks.append(chunk)
    # A shared HTML file is HTML too, but has the size that Slack stated.
    if reply.content_type == "text/html" and size != file.get("size"):
        raise Unreadable(_SIGN_IN_PAGE)
    return b"".join(chunks)
