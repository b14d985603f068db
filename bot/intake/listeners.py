"""Listeners for messages and files."""

from dataclasses import replace
from typing import Any

from slack_bolt.async_app import AsyncApp

from bot.intake.inbox import Inbox
from bot.intake.incoming import parse_message


def listen_to_events(app: AsyncApp, inbox: Inbox) -> None:
    identity = inbox.identity

    async def on_deletion(channel: str, ts: str, before: dict[str, Any], *, has_replies: bool) -> None:
        root = before.get("thread_ts") or ts
        if identity.wrote(before):
            await inbox.delete_own_post(channel, ts, root)
            for file in before.get("files", ()):
                await inbox.delete_file(file["id"])
        else:
            await inbox.delete(channel, ts, root, has_replies=has_replies)

    async def on_change(channel: str, after: dict[str, Any], before: dict[str, Any], at: str) -> None:
        if after.get("subtype") == "tombstone":  # a deleted first message whose replies remain
            await on_deletion(channel, after["ts"], before, has_replies=True)
        elif message := parse_message(after, channel, identity):
            earlier = parse_message(before, channel, identity)
            if message.edited_ts:
                await inbox.receive(replace(message, had_mention=bool(earlier and earlier.mentions_us)))
            # A link's preview and an app's new text are not marked as edits.
            if earlier != message and (not earlier or earlier.edited_ts == message.edited_ts):
                await inbox.note_change(message, at)

    @app.event("message")
    @app.event("app_mention")
    async def on_message(event: dict[str, Any]) -> None:
        channel, before = event["channel"], event.get("previous_message") or {}
        if event.get("subtype") == "message_deleted":
            await on_deletion(channel, event["deleted_ts"], before, has_replies=False)
        elif event.get("subtype") == "message_changed":
            await on_change(channel, event["message"], before, event["ts"])
        # An edit fires `app_mention` again, but only `message_changed` says whether the mention is new.
        elif (message := parse_message(event, channel, identity)) and not message.edited_ts:
            await inbox.receive(message)

    @app.event("file_deleted")
    async def on_file_deleted(event: dict[str, Any]) -> None:
        await inbox.delete_file(event["file_id"])
