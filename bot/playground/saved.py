"""Keep the stand-in's conversations and the mailbox in a folder, so that they outlive a restart."""

import asyncio
import json
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ConfigDict, TypeAdapter

from bot.playground.mailbox import Mail, Mailbox
from bot.playground.slack import Channel, File, Json, Message, SlackStandIn, User
from bot.playground.slack.records import Session

_SAVE_GAP_SECONDS = 0.5
# After a kill, the bot's database may hold ids that were given out since the last save.
_UNSAVED_IDS = 10_000
_MAILS = TypeAdapter(list[Mail], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


class Saved:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index, self._mails = folder / "workspace.json", folder / "mailbox.json"

    def exists(self) -> bool:
        return self._index.exists()

    @property
    def port(self) -> int:
        """The stand-in's last port, to which the links in the bot's database lead."""
        return urlsplit(json.loads(self._index.read_bytes())["url"]).port or 0

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def restore(self, slack: SlackStandIn, mailbox: Mailbox) -> None:
        """People and channels that `slack` already has stay as they are, but get their saved messages."""
        text = self._index.read_text()
        saved = json.loads(text.replace(json.loads(text)["url"], slack.url))
        slack.last_serial = saved["last_serial"] + _UNSAVED_IDS
        for fields in saved["users"]:
            slack.users.setdefault(fields["id"], User(**fields))
        for fields in saved["channels"]:
            members = None if fields["members"] is None else set(fields["members"])
            slack.channels.setdefault(fields["id"], Channel(**fields | {"members": members})).messages = {}
        for fields in saved["files"]:
            slack.files[fields["id"]] = File(**fields, data=(self._folder / fields["id"]).read_bytes())
        for fields in saved["messages"]:
            _restore_message(slack, fields)
        mailbox.mails = _MAILS.validate_json(self._mails.read_bytes())

    @asynccontextmanager
    async def kept_current(self, slack: SlackStandIn, mailbox: Mailbox) -> AsyncIterator[None]:
        changed, tell_page, saved_mails = asyncio.Event(), slack.on_change, -1

        def on_change() -> None:
            changed.set()
            tell_page()

        def save() -> None:
            nonlocal saved_mails
            if saved_mails != len(mailbox.mails):
                _replace(self._mails, _MAILS.dump_json(mailbox.mails))
                saved_mails = len(mailbox.mails)
            self._save_workspace(slack)

        async def keep_saving() -> None:
            while await changed.wait():
                changed.clear()
                save()
                await asyncio.sleep(_SAVE_GAP_SECONDS)

        self._folder.mkdir(mode=0o700, exist_ok=True)
        save()
        slack.on_change = mailbox.on_change = on_change
        saving = asyncio.create_task(keep_saving())
        try:
            yield
        finally:
            saving.cancel()
            with suppress(asyncio.CancelledError):
                await saving
            save()

    def _save_workspace(self, slack: SlackStandIn) -> None:
        messages = [message for channel in slack.channels.values() for message in channel.messages.values()]
        messages += [message for own in slack.ephemeral_messages.values() for message in own]
        files = {file.id: file for message in messages for file in message.files}
        for file in files.values():
            if not (self._folder / file.id).exists():
                _replace(self._folder / file.id, file.data)
        workspace = {
            "url": slack.url,
            "last_serial": slack.last_serial,
            "users": [_fields(user) for user in slack.users.values()],
            "channels": [_fields(each, "messages", "suggested_prompts") for each in slack.channels.values()],
            "files": [_fields(file, "data") for file in files.values()],
            "messages": [_saved_message(message) for message in messages],
        }
        _replace(self._index, json.dumps(workspace, default=list).encode())
        for path in self._folder.glob("F*"):
            if path.name not in files:  # Its message has been deleted.
                path.unlink()


def _saved_message(message: Message) -> Json:
    return _fields(message, "replies", "events") | {
        "channel": message.channel.id,
        "author": message.author.id,
        "files": [file.id for file in message.files],
        "session": message.session and _fields(message.session),
        "streaming_state": "errored" if message.is_streaming else message.streaming_state,
    }


def _restore_message(slack: SlackStandIn, fields: Json) -> None:
    channel = slack.channels[fields["channel"]]
    references: Json = {
        "channel": channel,
        "author": slack.users[fields["author"]],
        "files": [slack.files[file_id] for file_id in fields["files"]],
        "session": fields["session"] and Session(**fields["session"]),
    }
    message = Message(**fields | references)
    if message.only_for:
        slack.ephemeral_messages[message.only_for].append(message)
        return
    channel.messages[message.ts] = message
    if message.thread_ts:
        message.root.replies.append(message)


def _fields(record: object, *left_out: str) -> Json:
    return {name: value for name, value in vars(record).items() if name not in left_out}


def _replace(path: Path, data: bytes) -> None:
    """In one step, so that a kill never leaves half a file."""
    draft = path.with_name("unfinished")
    draft.write_bytes(data)
    draft.replace(path)
