"""Messages that are streamed, and the sessions of Slack's agent view."""

import asyncio

from bot.playground.slack.arguments import metadata_in, structure
from bot.playground.slack.block_kit import MARKDOWN_TOTAL, accept_message_blocks
from bot.playground.slack.content import length
from bot.playground.slack.records import Channel, Json, Message, Refusal, Session
from bot.playground.slack.workspace import Workspace

_STATUSES = ("processing", "suspended", "active", "closed")
_TITLE_CHARS = 200
_MOST_PROMPTS = 4


class Streams:
    """Chunks of text are shown. Updates of tasks are checked, but not kept."""

    def __init__(self, workspace: Workspace) -> None:
        self._slack = workspace
        self._forms: dict[Message, str] = {}
        """Whether each stream began with `chunks` or with `markdown_text`."""

    def start(self, channel: Channel, given: Json) -> Message:
        slack = self._slack
        if given.get("thread_ts") not in channel.messages:
            raise Refusal("invalid_thread_ts")
        for needed in () if channel.partner else ("recipient_user_id", "recipient_team_id"):
            if not given.get(needed):
                raise Refusal(f"missing_{needed}")
        form, text = _text_in(given)
        message = slack.store(
            channel, slack.bot, "", given["thread_ts"], streaming_state="in_progress", previews=False
        )
        slack.publish(slack.arrival_events(message))
        self._add(message, form, text)
        slack.set_status(message.root, "processing")
        asyncio.get_running_loop().call_later(slack.stream_lifetime, slack.end_stream, message, "errored")
        return message

    def append(self, message: Message, given: Json) -> None:
        _require_open(message)
        form, text = _text_in(given)
        if not form:
            raise Refusal("invalid_arguments", "chunks or markdown_text is required")
        self._add(message, form, text)

    def stop(self, message: Message, given: Json) -> None:
        _require_open(message)
        blocks, metadata = accept_message_blocks(structure(given, "blocks") or []), metadata_in(given)
        self._add(message, *_text_in(given))
        message.blocks, message.metadata = [*message.blocks, *blocks], metadata
        self._slack.end_stream(message)
        self._slack.set_status(message.root, given.get("session_status", "active"))

    def _add(self, message: Message, form: str, text: str) -> None:
        if not form:
            return
        if self._forms.setdefault(message, form) != form:
            raise Refusal("streaming_mode_mismatch")
        if length(whole := message.text + text) > MARKDOWN_TOTAL:
            raise Refusal("msg_too_long")
        message.text, message.blocks = whole, [{"type": "markdown", "text": whole}]
        self._slack.on_change()


class AgentSessions:
    def __init__(self, workspace: Workspace) -> None:
        self._slack = workspace

    def set_status(self, channel: Channel, given: Json) -> Json:
        if not self._slack.is_agent:
            raise Refusal("not_authorized")
        if not given.get("thread_ts"):
            raise Refusal("thread_ts_required")
        if (root := channel.messages.get(given["thread_ts"])) is None:
            raise Refusal("thread_not_found")
        title = given.get("title")
        if given.get("status") not in _STATUSES or not (title is None or 0 < len(title) <= _TITLE_CHARS):
            raise Refusal("invalid_arguments")
        # The title counts only in the call that makes the session.
        root.session = root.session or Session(title or "")
        self._slack.set_status(root, given["status"])
        return {}

    def suggest(self, channel: Channel, given: Json) -> Json:
        if not self._slack.is_agent:
            raise Refusal("not_agent_app")
        prompts = structure(given, "prompts") or []
        if not 0 < len(prompts) <= _MOST_PROMPTS or not all(
            p.get("title") and p.get("message") for p in prompts
        ):
            raise Refusal("invalid_arguments")
        channel.suggested_prompts = prompts
        self._slack.on_change()
        return {}


def _require_open(message: Message) -> None:
    if not message.is_streaming:
        raise Refusal("stopped_by_user" if message.was_stopped_by_user else "message_not_in_streaming_state")


def _text_in(given: Json) -> tuple[str, str]:
    """The argument that holds the call's text, if any does, and the text."""
    match structure(given, "chunks", "invalid_chunks"), given.get("markdown_text"):
        case None, None:
            return "", ""
        case None, str(text):
            form = "markdown_text"
        case list(chunks), None if all(map(_is_chunk, chunks)):
            form, text = "chunks", "".join(chunk.get("text", "") for chunk in chunks)
        case _, None:
            raise Refusal("invalid_chunks")
        case _:
            raise Refusal("cannot_provide_both_markdown_text_and_chunks")
    if length(text) > MARKDOWN_TOTAL:
        raise Refusal("msg_too_long")
    return form, text


def _is_chunk(chunk: object) -> bool:
    match chunk:
        case {"type": "markdown_text", "text": str(text)}:
            return bool(text)
        case {"type": "task_update", "id": str(), "title": str(), "status": status}:
            return status in ("pending", "in_progress", "complete", "error")
    return False
