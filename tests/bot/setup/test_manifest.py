import ast
import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from slack_sdk.web.async_client import AsyncWebClient
from typer.testing import CliRunner

from bot.cli.app import app
from bot.setup.manifest import EVENTS, SCOPES, build_manifest
from graph.errors import SetupError

ROOT = Path(__file__).parents[3]
KINDS = ("channels", "groups", "im", "mpim")
HISTORY, READ = [f"{kind}:history" for kind in KINDS], [f"{kind}:read" for kind in KINDS]

# From Slack's reference. A method or event that is missing here fails the tests until it is looked up.
METHOD_SCOPES = {
    "agents_sessions_setStatus": ["chat:write"],
    "assistant_threads_setSuggestedPrompts": ["assistant:write"],
    "chat_appendStream": ["chat:write"],
    "chat_startStream": ["chat:write"],
    "chat_stopStream": ["chat:write"],
    "apps_connections_open": [],
    "assistant_search_context": ["search:read.public"],
    "auth_test": [],
    "chat_delete": ["chat:write"],
    "chat_postEphemeral": ["chat:write"],
    "chat_postMessage": ["chat:write"],
    "chat_update": ["chat:write"],
    "conversations_history": HISTORY,
    "conversations_info": READ,
    "conversations_members": READ,
    "conversations_replies": HISTORY,
    "files_completeUploadExternal": ["files:write"],
    "files_getUploadURLExternal": ["files:write"],
    "files_info": ["files:read"],
    "reactions_add": ["reactions:write"],
    "reactions_remove": ["reactions:write"],
    "usergroups_list": ["usergroups:read"],
    "usergroups_users_list": ["usergroups:read"],
    "users_conversations": READ,
    "users_info": ["users:read"],
    "users_list": ["users:read"],
    "views_open": [],
    "views_publish": [],
    "views_update": [],
}
EVENT_SCOPES = {
    "agent_session_stopped": [],
    "app_home_opened": [],
    "app_mention": ["app_mentions:read"],
    "file_deleted": ["files:read"],
    **{f"message.{kind}": [f"{kind}:history"] for kind in KINDS},
}


def nodes_under(folder):
    for path in folder.rglob("*.py"):
        if not path.is_relative_to(ROOT / "bot" / "playground"):
            yield from ast.walk(ast.parse(path.read_text()))


def methods_used():
    """Those that are called, and those that are passed on to be called."""
    web_api = {name for name in vars(AsyncWebClient) if not name.startswith("_")}
    return {node.attr for node in nodes_under(ROOT / "bot") if isinstance(node, ast.Attribute)} & web_api


def events_handled():
    events = set()
    for node in nodes_under(ROOT / "bot"):
        match node:
            case ast.Call(func=ast.Attribute(attr="event"), args=[ast.Constant(value=name), *_]):
                events |= {f"message.{kind}" for kind in KINDS} if name == "message" else {name}
    return events


def test_the_events_are_exactly_those_that_the_code_handles():
    assert {*EVENTS, "agent_session_stopped"} == events_handled()


def test_the_scopes_are_exactly_those_that_the_code_needs():
    needs = [METHOD_SCOPES[name] for name in methods_used()] + [EVENT_SCOPES[e] for e in events_handled()]
    assert {*SCOPES, "assistant:write", "search:read.public"} == {
        scope for scopes in needs for scope in scopes
    }


def test_the_committed_manifest_is_what_the_command_prints():
    assert CliRunner().invoke(app, ["manifest"]).stdout == (ROOT / "manifest.json").read_text()


def test_the_agent_view_is_only_there_on_request():
    plain, agent = (CliRunner().invoke(app, ["manifest", *flags]).stdout for flags in ([], ["--agent"]))
    for word in ("agent_view", "assistant:write", "agent_session_stopped", "app_context_changed"):
        assert (word in plain, word in agent) == (False, True)


def test_the_link_carries_the_printed_manifest():
    result = CliRunner().invoke(app, ["manifest", "--name", "塔台 & Co"])

    manifest = json.loads(result.stdout)
    [carried] = parse_qs(urlsplit(result.stderr.split()[-1]).query)["manifest_json"]
    assert json.loads(carried) == manifest
    assert manifest["display_information"]["name"] == "塔台 & Co"
    assert len(manifest["display_information"]["description"]) <= 140
    assert set(manifest["features"]) == {"bot_user", "app_home", "shortcuts"}


@pytest.mark.parametrize("ending", ["", "/", "/slack/events", "/slack/events/"])
def test_http_mode_sends_events_and_clicks_to_one_address(ending):
    result = CliRunner().invoke(app, ["manifest", "--http", f"https://example.com/tower{ending}"])

    settings = json.loads(result.stdout)["settings"]
    assert settings["socket_mode_enabled"] is False
    assert settings["event_subscriptions"]["request_url"] == "https://example.com/tower/slack/events"
    assert settings["interactivity"]["request_url"] == "https://example.com/tower/slack/events"


@pytest.mark.parametrize(
    "url", ["", "example.com", "http://example.com", "https://", "https://[", "https://a:b"]
)
def test_an_address_that_slack_cannot_use_is_refused(url):
    with pytest.raises(SetupError, match="--http"):
        build_manifest(public_url=url)


@pytest.mark.parametrize("name", [" ", "x" * 36, "two\nlines"])
def test_a_name_that_slack_would_refuse_is_refused(name):
    with pytest.raises(SetupError, match="--name"):
        build_manifest(name)
