"""The Slack app's manifest. A test keeps its scopes and events in step with the code."""

import json
import re
import unicodedata
from typing import Any
from urllib.parse import quote, urlsplit

from bot.slack.app_names import AGENT_SCOPE, ASK_SHORTCUT
from graph.errors import SetupError

DEFAULT_NAME = "Tower"
_DESCRIPTION = "A team of AI agents that works in your threads, and asks before anything risky."
_LONGEST_NAME = 35
_LONGEST_SHORTCUT = 24
_EVENTS_PATH = "/slack/events"

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "usergroups:read",
    "users:read",
)
# New apps ask for these, but one that lacks them still works.
OPTIONAL_SCOPES = {
    "commands": "the shortcut in a message's menu",
    "search:read.public": "searching all the history of public channels",
    "users:read.email": "emailing people by their mention",
}
EVENTS = (
    "app_home_opened",
    "app_mention",
    "file_deleted",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)
# A subscription to the first makes Slack say what a person is viewing, and the second shows its stop button.
AGENT_EVENTS = ("app_context_changed", "agent_session_stopped")


def build_manifest(
    name: str = DEFAULT_NAME, public_url: str | None = None, *, agent: bool = False
) -> dict[str, Any]:
    """For Socket Mode, or for HTTP mode given the address at which Slack can reach the bot."""
    name = name.strip().removeprefix("@")
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        raise SetupError(f"--name must be one line of 1 to {_LONGEST_NAME} characters, Slack's limit.")
    request_url = {} if public_url is None else {"request_url": _request_url(public_url)}
    manifest: dict[str, Any] = {
        "display_information": {
            "name": name,
            "description": _DESCRIPTION,
        },
        "features": {
            "bot_user": {"display_name": _display_name(name), "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "shortcuts": [_shortcut(name)],
        },
        "oauth_config": {"scopes": {"bot": [*SCOPES, *OPTIONAL_SCOPES]}},
        "settings": {
            "event_subscriptions": {**request_url, "bot_events": list(EVENTS)},
            "interactivity": {"is_enabled": True, **request_url},
            "socket_mode_enabled": public_url is None,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
    if agent:  # Only on request, because it locks guests out.
        manifest["features"]["agent_view"] = {"agent_description": _DESCRIPTION}
        manifest["oauth_config"]["scopes"]["bot"].append(AGENT_SCOPE)
        manifest["settings"]["event_subscriptions"]["bot_events"] += AGENT_EVENTS
    return manifest


def creation_link(manifest: dict[str, Any]) -> str:
    compact = json.dumps(manifest, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


def _shortcut(name: str) -> dict[str, str]:
    label = f"Ask {name} about this"
    return {
        "type": "message",
        "name": label if len(label) <= _LONGEST_SHORTCUT else "Ask about this",
        "callback_id": ASK_SHORTCUT,
        "description": "Ask a question about this message",
    }


def _display_name(name: str) -> str:
    """Slack makes a username of it, so unlike the app's name it takes only ASCII letters and the like."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return " ".join(re.findall(r"[A-Za-z0-9][A-Za-z0-9._-]*", unaccented)) or DEFAULT_NAME


def _request_url(public_url: str) -> str:
    try:
        url = urlsplit(public_url.strip())
        usable = url.scheme == "https" and url.hostname and url.port != 0 and " " not in url.geturl()
    except ValueError:
        usable = False
    if not usable:
        raise SetupError("--http needs a public https address, such as https://tower.example.com.")
    return url._replace(path=url.path.rstrip("/").removesuffix(_EVENTS_PATH) + _EVENTS_PATH).geturl()
