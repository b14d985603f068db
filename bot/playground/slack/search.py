"""`assistant.search.context` for a bot token: messages of public channels, by keyword."""

import re

from bot.playground.slack.records import Json, Message, Refusal
from bot.playground.slack.workspace import Workspace

MOST_RESULTS = 20
_IN_CHANNEL = re.compile(r"in:<#(\w+)>")


def matches(slack: Workspace, given: Json) -> list[Json]:
    """Newest first. Public channels are searched whether or not the app is in them."""
    if not (query := given.get("query", "").strip()):
        raise Refusal("missing_query")
    if int(given.get("limit") or MOST_RESULTS) > MOST_RESULTS:
        raise Refusal(
            "invalid_arguments", f"must be less than or equal to {MOST_RESULTS} [json-pointer:/limit]"
        )
    if (asked_in := slack.action_tokens.get(given.get("action_token", ""))) is None:
        raise Refusal("invalid_action_token")
    only = [asked_in.id] if asked_in.shared else _IN_CHANNEL.findall(query)
    words = _IN_CHANNEL.sub("", query).casefold().split()
    found = [
        message
        for channel in slack.channels.values()
        if channel.kind == "channel" and (not only or channel.id in only)
        for message in channel.messages.values()
        if not message.author.bot_id and all(word in message.text.casefold() for word in words)
    ]
    return [_result(slack, message) for message in sorted(found, key=lambda each: each.ts, reverse=True)]


def _result(slack: Workspace, message: Message) -> Json:
    channel = message.channel
    in_thread = f"?thread_ts={message.thread_ts}&cid={channel.id}" if message.thread_ts else ""
    return {
        "author_name": message.author.name,
        "author_user_id": message.user,
        "is_author_bot": False,
        "team_id": slack.team_id,
        "channel_id": channel.id,
        "channel_name": channel.name,
        "message_ts": message.ts,
        "content": message.text,
        "permalink": f"{slack.url}archives/{channel.id}/p{message.ts.replace('.', '')}{in_thread}",
    }
