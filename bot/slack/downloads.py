"""Fetch a shared file, or say why not."""

import asyncio
import tempfile
from typing import IO

import aiohttp
from yarl import URL

from bot.slack.client import SlackClient, SlackError, with_retry
from bot.slack.own_files import File, email_heading, kind_of
from graph.text import storable
from graph.thread.files import MAX_FILE_BYTES, StoredFile, ThreadFiles
from graph.tools.workers.fair_share import FairShare

_SLACK_FILE_HOSTS = {"files.slack.com", "files-origin.slack.com", "files.slack-gov.com"}
_SIGNED_LINK_DOMAINS = (".slack-files.com", ".slack-edge.com")
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=10, sock_read=30)
_MOST_REDIRECTS = 4
_DELETED = "it has been deleted"
_TOO_LARGE = f"it is over the limit of {MAX_FILE_BYTES // 2**20} MB. Share a smaller part of it"
_SIGN_IN_PAGE = "Slack sent its sign-in page instead. An admin should give the app the files:read scope"

_downloads = FairShare(32)
# Storing a file holds one of the runs' database connections throughout.
_stores = FairShare(4)


class NotDownloaded(Exception):
    """The message completes the sentence "I couldn't read this file: ..."."""


async def download(client: SlackClient, file: File, files: ThreadFiles, person: str) -> StoredFile:
    """Store the file by way of the disk, so that a slow download holds no database connection."""
    try:
        # Slack Connect sends only a stub.
        if file.get("file_access") == "check_file_info" or kind_of(file):
            file = (await with_retry(lambda: client.files_info(file=file["id"])))["file"]
        if kind_of(file) == "email" and file.get("plain_text"):
            text = storable(f"{email_heading(file)}\n\n{file['plain_text']}")
            return await files.add(f"{_title(file)}.txt", text.encode(), source=file["id"])
        file = _as_upload(file)
        url = _address_of(file)
        async with _downloads.slot(person):
            with tempfile.TemporaryFile() as copy:
                await with_retry(lambda: _fetch(client, url, file, copy), seconds=15)
                async with _stores.slot(person):
                    return await files.add_stream(file.get("name") or file["id"], copy, source=file["id"])
    except OSError as error:
        raise NotDownloaded(f"it could not be written to my disk ({error.strerror})") from None
    except SlackError as error:
        is_gone = error.code in {"file_deleted", "file_not_found"}
        cause = _DELETED if is_gone else f"Slack would not hand it over ({error}). Share it again"
        raise NotDownloaded(cause) from None


def _as_upload(file: File) -> File:
    """Where the words of one of Slack's own kinds of file can be fetched, and a name that says their form."""
    match kind_of(file):
        case "email" | "canvas":
            return file | {"name": f"{_title(file)}.html"}
        case "list" if address := file.get("list_csv_download_url"):
            return {"id": file["id"], "name": f"{_title(file)}.csv", "url_private": address}
        case "list":
            raise NotDownloaded("Slack gives me no copy of this list. Download it as CSV and share that")
        case "clip" if address := file.get("vtt"):
            return {"id": file["id"], "name": f"{_title(file)} (transcript).txt", "url_private": address}
        case "clip":
            raise NotDownloaded("I can't listen to a clip, and Slack has made no transcript of this one")
        case "post":
            raise NotDownloaded("it is one of Slack's old posts. Convert it to a canvas, or paste its text")
    return file


def _title(file: File) -> str:
    return str(file.get("title") or file.get("name") or file["id"])


def _address_of(file: File) -> URL:
    if file.get("mode") == "hidden_by_limit":
        raise NotDownloaded("Slack hides it, as it is older than this workspace's plan keeps. Share it again")
    if file.get("mode") == "tombstone":
        raise NotDownloaded(_DELETED)
    if file.get("is_external"):
        raise NotDownloaded("it is a link to another service. Download it and share the file itself")
    if (file.get("size") or 0) > MAX_FILE_BYTES:
        raise NotDownloaded(_TOO_LARGE)
    if not (address := file.get("url_private_download") or file.get("url_private")):
        raise NotDownloaded("Slack gives no way to download it. Share it again")
    return URL(address)


async def _fetch(client: SlackClient, url: URL, file: File, copy: IO[bytes]) -> None:
    if not _may_see_token(client, url):
        raise NotDownloaded("it is not hosted by Slack. Download it and share the file itself")
    try:
        # A session of its own, so that files never take the Web API's connections.
        async with aiohttp.ClientSession(timeout=_TIMEOUT, proxy=client.proxy) as session:
            for _ in range(_MOST_REDIRECTS):
                headers = {"Authorization": f"Bearer {client.token}"} if _may_see_token(client, url) else {}
                async with session.get(url, headers=headers, allow_redirects=False) as reply:
                    if "Location" not in reply.headers:
                        return await _save(reply, file, copy)
                    # Quoting the link afresh would spoil its signature.
                    url = url.join(URL(reply.headers["Location"], encoded=True))
                if not (_may_see_token(client, url) or _is_signed_link(client, url)):
                    break
    except (aiohttp.ClientError, TimeoutError):
        raise SlackError("no_reply", is_uncertain=True) from None
    raise NotDownloaded(_SIGN_IN_PAGE)


def _may_see_token(client: SlackClient, url: URL) -> bool:
    if not url.absolute:
        return False
    return url.origin() == URL(client.base_url).origin() or (
        url.scheme == "https" and url.host in _SLACK_FILE_HOSTS
    )


def _is_signed_link(client: SlackClient, url: URL) -> bool:
    is_slacks = f".{url.host}".endswith(_SIGNED_LINK_DOMAINS)
    return is_slacks and url.scheme in ("https", URL(client.base_url).scheme)


async def _save(reply: aiohttp.ClientResponse, file: File, copy: IO[bytes]) -> None:
    if reply.status in (404, 410):
        raise NotDownloaded(_DELETED)
    if reply.status != 200:
        raise SlackError(f"http_{reply.status}", is_uncertain=reply.status >= 500 or reply.status == 429)
    size = copy.seek(0)
    copy.truncate()
    async for chunk in reply.content.iter_any():
        size += len(chunk)
        if size > MAX_FILE_BYTES:
            raise NotDownloaded(_TOO_LARGE)
        await asyncio.to_thread(copy.write, chunk)
    # A shared HTML file is HTML too, but has the size that Slack stated. A canvas or an email has not,
    # but `files.info` would have refused it without the scope.
    if reply.content_type == "text/html" and size != file.get("size") and not kind_of(file):
        raise NotDownloaded(_SIGN_IN_PAGE)
