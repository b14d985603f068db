"""How a server departs from OpenAI's shapes, as far as its refusals have shown."""

from enum import Enum, auto

from graph.models.failures import Failure


class Quirk(Enum):
    RESPONSES = auto()
    CHAT_ONLY = auto()
    NO_REASONING = auto()
    NO_TEMPERATURE = auto()
    OTHER_LIMIT_NAME = auto()
    NO_BREAKPOINTS = auto()
    NO_TOOL_CHOICE = auto()
    NO_STREAM_USAGE = auto()
    NO_STREAMING = auto()
    NO_ENCRYPTED_REASONING = auto()
    NO_THINKING = auto()
    NO_SYSTEM_ROLE = auto()
    NO_USER_AFTER_TOOL = auto()
    NO_IMAGES = auto()
    NO_OPAQUE_FIELDS = auto()
    NEEDS_REASONING_CONTENT = auto()
    NEEDS_SIGNATURE = auto()
    NEEDS_CONTENT = auto()
    STALE_REPLIES = auto()
    """The server no longer accepts what it wrote earlier in this task. That says nothing of other tasks."""


Dialect = frozenset[Quirk]

_UNKNOWN = r"forbidden|not permitted|not allowed|unknown|unrecognized|unexpected|unsupported|not support"
_OF_REQUESTS = {
    Quirk.NO_TEMPERATURE: r"temperature",
    Quirk.OTHER_LIMIT_NAME: r"max_(completion_)?tokens",
    Quirk.NO_BREAKPOINTS: r"prompt_cache_breakpoint|cache_control",
    Quirk.NO_TOOL_CHOICE: r"tool_choice",
    Quirk.NO_STREAM_USAGE: r"stream_options",
    Quirk.NO_STREAMING: rf"^stream$|verified to stream|\A(?=[\s\S]*\bstream(ing)?\b)(?=[\s\S]*({_UNKNOWN}))",
    Quirk.NO_ENCRYPTED_REASONING: r"^include$|'include'|encrypted content is not supported",
    Quirk.NO_USER_AFTER_TOOL: r"role .user. after role .tool.|roles must alternate",
    Quirk.NO_THINKING: r"enable_thinking must be",
    Quirk.NO_SYSTEM_ROLE: rf"(system (role|message)|developer instruction).*({_UNKNOWN}|not enabled)"
    r"|not support 'system'",
}
_OF_REPLAYED_REPLIES = {
    Quirk.NO_OPAQUE_FIELDS: rf"(?s)\A(?=.*(reasoning(_content|_details)?|extra_content)\b)(?=.*({_UNKNOWN}))",
    Quirk.NEEDS_REASONING_CONTENT: r"reasoning_content",
    Quirk.NEEDS_SIGNATURE: r"thought_signature",
    Quirk.STALE_REPLIES: r"thinking|signature|encrypted|reasoning\b|tool.call.id|duplicate|must be unique",
    Quirk.NEEDS_CONTENT: r"(?s)content.*(null|none|string)|(null|none|string).*content",
}


def uses_responses(dialect: Dialect) -> bool:
    return Quirk.RESPONSES in dialect and Quirk.CHAT_ONLY not in dialect


def quirk_behind(failure: Failure, dialect: Dialect, *, has_replies: bool) -> Quirk | None:
    """What to try next, if the failure points at something that has not been tried."""
    signs: dict[Quirk, str] = {}
    if uses_responses(dialect):
        if failure.status in (404, 405, 501) and not failure.mentions("model|deployment"):
            return Quirk.CHAT_ONLY
        signs[Quirk.CHAT_ONLY] = r"chat/completions|(not |un)support.*responses|responses.*not support"
    else:
        signs[Quirk.RESPONSES] = r"v1/responses|responses (api|endpoint)"
        # A gateway may pass on the advice to use Responses without offering that API.
        signs[Quirk.NO_REASONING] = r"reasoning_effort to .none"
    if failure.status in (200, 400, 404, 415, 422, 500):
        signs |= _OF_REQUESTS | (_OF_REPLAYED_REPLIES if has_replies else {})
    return next((q for q, sign in signs.items() if q not in dialect and failure.mentions(sign)), None)
