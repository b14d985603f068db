"""The Web API's methods: arguments in, the fields of a successful reply out."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from bot.playground.slack import search
from bot.playground.slack.arguments import flag, message_content, metadata_in, structure, within_bounds
from bot.playground.slack.block_kit import accept_view
from bot.playground.slack.content import expanded, length
from bot.playground.slack.records import Channel, File, Json, Message, Refusal, User, View
from bot.playground.slack.streams import AgentSessions, Streams
from bot.playground.slack.workspace import Workspace

POST_TEXT = 40_000
UPDATE_TEXT = 4_000
_CONVERSATION_TYPES = {"channel": "public_channel", "group": "private_channel", "im": "im"}


class Methods:
    def __init__(self, workspace: Workspace) -> None:
        self._slack = workspace
        self._streams = Streams(workspace)
        sessions = AgentSessions(workspace)
        self.uploads: dict[str, tuple[File, int]] = {}
        """Files that have an upload URL and are not complete yet, with their declared lengths."""
        self.table: dict[str, tuple[Callable[[Json], Json], str | None]] = {
            "auth.test": (self._auth_test, None),
            "apps.connections.open": (self._open_connection, None),
            "chat.postMessage": (self._post, "chat:write"),
            "chat.postEphemeral": (self._post_ephemeral, "chat:write"),
            "chat.update": (self._update, "chat:write"),
            "chat.delete": (self._delete, "chat:write"),
            "chat.startStream": (self._start_stream, "chat:write"),
            "chat.appendStream": (partial(self._change_stream, self._streams.append), "chat:write"),
            "chat.stopStream": (partial(self._change_stream, self._streams.stop), "chat:write"),
            "agents.sessions.setStatus": (partial(self._in_channel, sessions.set_status), "chat:write"),
            "assistant.threads.setSuggestedPrompts": (
                partial(self._in_channel, sessions.suggest),
                "assistant:write",
            ),
            "reactions.add": (self._react, "reactions:write"),
            "reactions.remove": (self._unreact, "reactions:write"),
            "conversations.replies": (self._replies, None),
            "conversations.history": (self._history, None),
            "conversations.info": (self._channel_info, None),
            "conversations.members": (self._channel_members, None),
            "assistant.search.context": (self._search, "search:read.public"),
            "users.info": (
                lambda given: {"user": self._profile(self._user(given.get("user")))},
                "users:read",
            ),
            "users.list": (self._list_users, "users:read"),
            "users.conversations": (self._channels_of_user, None),
            "usergroups.list": (self._list_groups, "usergroups:read"),
            "usergroups.users.list": (self._group_members, "usergroups:read"),
            "views.open": (self._open_view, None),
            "views.update": (self._update_view, None),
            "views.publish": (self._publish_view, None),
            "files.info": (self._file_info, "files:read"),
            "files.getUploadURLExternal": (self._begin_upload, "files:write"),
            "files.completeUploadExternal": (self._complete_upload, "files:write"),
        }
        """Each method and its scope. Those whose scope depends on the channel check it themselves."""

    def require(self, scope: str) -> None:
        if scope not in self._slack.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(sorted(self._slack.scopes)))

    def _auth_test(self, given: Json) -> Json:
        slack, bot = self._slack, self._slack.bot
        team = {
            "url": slack.url,
            "team": "Stand-in",
            "team_id": slack.team_id,
            "is_enterprise_install": False,
        } | ({"enterprise_id": slack.enterprise_id} if slack.enterprise_id else {})
        return team | {"user": bot.name.lower(), "user_id": bot.id, "bot_id": bot.bot_id}

    def _open_connection(self, given: Json) -> Json:
        return {
            "url": f"ws{self._slack.url.removeprefix('http')}link?ticket={self._slack.events.issue_ticket()}"
        }

    def _post(self, given: Json) -> Json:
        slack = self._slack
        channel = self._writable(given.get("channel"))
        text, blocks = message_content(given)
        message = slack.store(
            channel,
            slack.bot,
            text[:POST_TEXT],
            given.get("thread_ts"),
            blocks=blocks,
            metadata=metadata_in(given),
            subtype="thread_broadcast" if flag(given, "reply_broadcast") else None,
            link_names=flag(given, "link_names") or given.get("parse") == "full",
            previews=flag(given, "unfurl_links", True) or flag(given, "unfurl_media", True),
        )
        slack.publish(slack.arrival_events(message))
        return {"channel": channel.id, "ts": message.ts, "message": message.wire()}

    def _post_ephemeral(self, given: Json) -> Json:
        channel, user = self._writable(given.get("channel")), self._user(given.get("user"))
        if not channel.has(user.id):
            raise Refusal("user_not_in_channel")
        text, blocks = message_content(given)
        thread_ts = given.get("thread_ts")
        message = self._slack.store(
            channel, self._slack.bot, text, thread_ts, blocks=blocks, only_for=user.id
        )
        return {"message_ts": message.ts}

    def _update(self, given: Json) -> Json:
        message = self._own_message(given, "cant_update_message")
        if message.is_streaming:
            raise Refusal("streaming_state_conflict")
        text, blocks = message_content(given)
        if length(text) > UPDATE_TEXT:
            raise Refusal("msg_too_long")
        if blocks and "rich_text" in expanded(message.blocks) and "rich_text" not in expanded(blocks):
            raise Refusal("block_mismatch")
        message.metadata = metadata_in(given) or message.metadata
        self._slack.publish(self._slack.revise(message, text, blocks))
        return {"channel": message.channel.id, "ts": message.ts, "text": text, "message": message.wire()}

    def _delete(self, given: Json) -> Json:
        message = self._own_message(given, "cant_delete_message")
        if message.is_streaming:
            raise Refusal("cant_delete_message")
        self._slack.publish(self._slack.remove(message))
        return {"channel": message.channel.id, "ts": message.ts}

    def _start_stream(self, given: Json) -> Json:
        message = self._streams.start(self._writable(given.get("channel")), given)
        return {"channel": message.channel.id, "ts": message.ts}

    def _change_stream(self, change: Callable[[Message, Json], None], given: Json) -> Json:
        message = self._own_message(given, "message_not_owned_by_app")
        change(message, given)
        return {"channel": message.channel.id, "ts": message.ts, "message": message.wire()}

    def _in_channel(self, method: Callable[[Channel, Json], Json], given: Json) -> Json:
        return method(self._writable(given.get("channel_id")), given)

    def _react(self, given: Json) -> Json:
        message, name = self._message(given, "timestamp"), given.get("name")
        if not name or ":" in name:
            raise Refusal("invalid_name")
        if name in message.reactors:
            raise Refusal("already_reacted")
        message.reactors[name] = [self._slack.bot.id]
        self._slack.on_change()
        return {}

    def _unreact(self, given: Json) -> Json:
        if not self._message(given, "timestamp").reactors.pop(given.get("name", ""), None):
            raise Refusal("no_reaction")
        self._slack.on_change()
        return {}

    def _history(self, given: Json) -> Json:
        """Newest first, without replies."""
        messages = self._readable(given.get("channel")).messages.values()
        top_level = [each for each in messages if not each.thread_ts or each.subtype == "thread_broadcast"]
        page, paging = self._page(within_bounds(top_level, given)[::-1], given)
        return _listing(page, paging, given)

    def _replies(self, given: Json) -> Json:
        root = self._readable(given.get("channel")).messages.get(given.get("ts", ""))
        if root is None:
            raise Refusal("thread_not_found")
        page, paging = self._page(within_bounds(root.replies, given), given)
        return _listing([root, *page], paging, given)  # The parent leads every page, whatever the bounds.

    def _search(self, given: Json) -> Json:
        page, paging = self._page(search.matches(self._slack, given), {"limit": search.MOST_RESULTS} | given)
        return {"results": {"messages": page}} | paging

    def _channel_info(self, given: Json) -> Json:
        channel = self._channel(given.get("channel"))
        self.require(channel.scope("read"))
        return {"channel": channel.wire(self._slack.bot.id)}

    def _channel_members(self, given: Json) -> Json:
        channel = self._channel(given.get("channel"))
        self.require(channel.scope("read"))
        page, paging = self._page(
            [user for user in self._slack.users.values() if channel.has(user.id)], given
        )
        return {"members": [user.id for user in page]} | paging

    def _list_users(self, given: Json) -> Json:
        page, paging = self._page([user for user in self._slack.users.values() if not user.external], given)
        return {"members": [self._profile(user) for user in page]} | paging

    def _channels_of_user(self, given: Json) -> Json:
        bot = self._slack.bot
        user, types = self._user(given.get("user", bot.id)), given.get("types", "public_channel").split(",")
        scopes = {"public_channel": "channels:read", "private_channel": "groups:read"}
        for kind in types:
            self.require(scopes.get(kind, f"{kind}:read"))
        found = [
            channel
            for channel in self._slack.channels.values()
            if _CONVERSATION_TYPES[channel.kind] in types
            and channel.has(user.id)
            and (channel.kind == "channel" or channel.has(bot.id))
            and not (channel.archived and flag(given, "exclude_archived"))
        ]
        page, paging = self._page(found, given)
        return {"channels": [channel.wire(bot.id) for channel in page]} | paging

    def _list_groups(self, given: Json) -> Json:
        return {"usergroups": [{"id": id_, "handle": f"group-{id_.lower()}"} for id_ in self._slack.groups]}

    def _group_members(self, given: Json) -> Json:
        if given.get("usergroup") not in self._slack.groups:
            raise Refusal("no_such_subteam")
        return {"users": self._slack.groups[given["usergroup"]]}

    def _open_view(self, given: Json) -> Json:
        slack = self._slack
        if given.get("trigger_id") not in slack.triggers:
            raise Refusal("invalid_trigger_id")
        user_id, expiry = slack.triggers[given["trigger_id"]]
        if expiry is None:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() > expiry:
            raise Refusal("expired_trigger_id")
        view = View(
            slack.new_id("V"), user_id, accept_view(structure(given, "view"), "modal"), slack.new_ts()
        )
        slack.triggers[given["trigger_id"]] = (user_id, None)
        slack.modals[user_id] = [view]
        return self._shown(view)

    def _update_view(self, given: Json) -> Json:
        views = [*self._slack.homes.values(), *(v for stack in self._slack.modals.values() for v in stack)]
        view = next((view for view in views if view.id == given.get("view_id")), None)
        if view is None:
            raise Refusal("not_found")
        if given.get("hash", view.hash) != view.hash:
            raise Refusal("hash_conflict")
        view.definition = accept_view(structure(given, "view"), view.definition["type"])
        view.hash, view.errors = self._slack.new_ts(), {}
        return self._shown(view)

    def _publish_view(self, given: Json) -> Json:
        slack, user = self._slack, self._user(given.get("user_id"))
        definition = accept_view(structure(given, "view"), "home")
        slack.homes[user.id] = View(f"VH{user.id[1:]}", user.id, definition, slack.new_ts())
        return self._shown(slack.homes[user.id])

    def _file_info(self, given: Json) -> Json:
        file = self._slack.files.get(given.get("file", ""))
        if file is None or file.deleted:
            raise Refusal("file_deleted" if file else "file_not_found")
        return {"file": file.wire()}

    def _begin_upload(self, given: Json) -> Json:
        size = str(given.get("length", ""))
        if not given.get("filename") or not size.isdecimal() or not int(size):
            raise Refusal("missing_argument")
        file = self._slack.add_file(self._slack.bot, given["filename"], b"")
        self.uploads[file.id] = (file, int(size))
        return {"file_id": file.id, "upload_url": f"{self._slack.url}upload/{file.id}"}

    def _complete_upload(self, given: Json) -> Json:
        slack = self._slack
        channel = self._writable(given["channel_id"]) if given.get("channel_id") else None
        titles = {entry["id"]: entry.get("title", "") for entry in structure(given, "files") or []}
        files = [self.uploads[file_id][0] for file_id in titles if file_id in self.uploads]
        if not files or len(files) < len(titles) or not all(file.data for file in files):
            raise Refusal("file_not_found")
        for file in files:
            file.title = titles[file.id]
            del self.uploads[file.id]
        if channel and slack.share_delay:
            asyncio.get_running_loop().call_later(slack.share_delay, self._share, channel, files, given)
        elif channel and slack.share_delay is not None:
            self._share(channel, files, given)
        return {"files": [file.wire() for file in files]}

    def _share(self, channel: Channel, files: list[File], given: Json) -> None:
        slack, comment, thread_ts = self._slack, given.get("initial_comment", ""), given.get("thread_ts")
        message = slack.store(channel, slack.bot, comment, thread_ts, files=files, subtype="file_share")
        slack.publish(slack.arrival_events(message))

    def _shown(self, view: View) -> Json:
        self._slack.on_change()
        return {"view": view.wire(self._slack.team_id)}

    def _page(self, items: list[Any], given: Json) -> tuple[list[Any], Json]:
        offset = str(given.get("cursor") or "at:0").removeprefix("at:")
        if not offset.isdecimal():
            raise Refusal("invalid_cursor")
        end = int(offset) + min(int(given.get("limit") or 1000), self._slack.page_size)
        cursor = f"at:{end}" if end < len(items) else ""
        return items[int(offset) : end], {"response_metadata": {"next_cursor": cursor}}

    def _profile(self, user: User) -> Json:
        return user.wire(with_email="users:read.email" in self._slack.scopes)

    def _user(self, user_id: Any) -> User:
        if user_id not in self._slack.users:
            raise Refusal("user_not_found")
        return self._slack.users[user_id]

    def _channel(self, channel_id: Any) -> Channel:
        channel = self._slack.channels.get(channel_id)
        if channel is None or (channel.private and not channel.has(self._slack.bot.id)):
            raise Refusal("channel_not_found")
        return channel

    def _readable(self, channel_id: Any) -> Channel:
        channel = self._channel(channel_id)
        self.require(channel.scope("history"))
        if not channel.has(self._slack.bot.id):
            raise Refusal("not_in_channel")
        return channel

    def _writable(self, channel_id: Any) -> Channel:
        if user := self._slack.users.get(channel_id):
            if user.bot_id or user.deleted:
                raise Refusal("cannot_dm_bot" if user.bot_id else "user_disabled")
            return self._slack.dm(user)
        channel = self._channel(channel_id)
        if channel.archived:
            raise Refusal("is_archived")
        if not channel.has(self._slack.bot.id):
            raise Refusal("not_in_channel")
        return channel

    def _message(self, given: Json, key: str) -> Message:
        channel = self._writable(self._channel(given.get("channel")).id)
        message = channel.messages.get(given.get(key, ""))
        if message is None or message.deleted:
            raise Refusal("message_not_found")
        return message

    def _own_message(self, given: Json, error: str) -> Message:
        message = self._message(given, "ts")
        if message.author is not self._slack.bot:
            raise Refusal(error)
        return message


def _listing(page: list[Message], paging: Json, given: Json) -> Json:
    messages = [each.wire(metadata=flag(given, "include_all_metadata")) for each in page]
    return {"messages": messages, "has_more": bool(paging["response_metadata"]["next_cursor"])} | paging
