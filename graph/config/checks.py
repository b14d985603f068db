"""Check that the names in a config refer to things that exist."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from graph.config.hints import suggest
from graph.config.roster import (
    BUILT_IN_TOOLS,
    ROUTINE_TOOLS,
    THREAD_TOOLS,
    WORKSPACE_TOOLS,
    build_roster,
    mounts,
)
from graph.config.schema import ApprovalRule, Config
from graph.errors import SetupError
from graph.turn import ASK_PERSON

_ROLES = ("requester", "admins", "members")
_PERSON_OR_GROUP = re.compile(r"[UWS][A-Z0-9_]+")
_CHANNEL = re.compile(r"[CGD][A-Z0-9_]+")


def check_config(config: Config) -> None:
    build_roster(config, host_tools=WORKSPACE_TOOLS)
    _check_ids(config)
    _check_graphs(config)
    for key, _, rule in _approval_rules(config):
        _check_approvers(key, rule)
    check_tool_names(config, [*BUILT_IN_TOOLS, *imported_tool_names(config)], unlisted_servers=config.mcp)
    if not config.limits.turn_time:
        raise SetupError("limits.turn_time: this must be longer than zero.")


def check_tool_names(config: Config, tools: Collection[str], *, unlisted_servers: Collection[str]) -> None:
    """A pattern that matches nothing is a typo, and under `[approvals]` it would leave a tool ungated.

    Any tool name passes for an MCP server whose tools are not known yet.
    """
    tools = [*tools, *WORKSPACE_TOOLS, ASK_PERSON]
    rules = [(key, pattern) for key, pattern, _ in _approval_rules(config)]
    patterns = [(key, p) for key, p in rules if not _matches_any(p, [*ROUTINE_TOOLS, *mounts(config)])]
    for name, agent in config.agents.items():
        named = [tool for tool in agent.tools if ":" not in tool and tool not in THREAD_TOOLS]
        patterns += [(f"agents.{name}.tools", pattern) for pattern in named]
    for key, pattern in patterns:
        if _matches_any(pattern, tools):
            continue
        if not any(may_match_server(pattern, server) for server in unlisted_servers):
            valid = [*tools, *(f"{server}.*" for server in unlisted_servers)]
            raise SetupError(f'{key}: no tool matches "{pattern}". {suggest(pattern, valid)}')


def python_references(config: Config) -> list[str]:
    tools = (tool for agent in config.agents.values() for tool in agent.tools)
    return list(dict.fromkeys(tool for tool in tools if ":" in tool))


def imported_tool_names(config: Config) -> list[str]:
    if not (references := python_references(config)):
        return []
    from graph.tools.own.imported import import_tool  # Slow to import, and rarely needed.

    names: list[str] = []
    for reference in references:
        name = import_tool(reference).name
        if name in (*BUILT_IN_TOOLS, *THREAD_TOOLS, *names):
            raise SetupError(f'The tool {reference} is named "{name}", as another tool is. Rename it.')
        names.append(name)
    return names


def _check_graphs(config: Config) -> None:
    for name, agent in config.agents.items():
        if agent.graph and (unused := sorted(agent.model_fields_set & {"tools", "prompt", "model"})):
            raise SetupError(
                f"agents.{name}.{unused[0]}: a graph brings its own. Set it in the graph's code."
            )
        if not agent.graph and (unused := sorted(agent.model_fields_set & {"input", "output"})):
            raise SetupError(f'agents.{name}.{unused[0]}: this is only for an agent with graph = "...".')
    for mount in mounts(config).values():
        from graph.tools.own.graphs import load_graph  # Slow to import, and rarely needed.

        load_graph(mount)


def may_match_server(pattern: str, server: str) -> bool:
    head, dot, _ = pattern.partition(".")
    if dot:
        return fnmatchcase(server, head)
    return "*" in head and fnmatchcase(server, head.partition("*")[0] + "*")


def _matches_any(pattern: str, tools: Collection[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for tool in tools)


def _approval_rules(config: Config) -> Iterator[tuple[str, str, ApprovalRule]]:
    sections = {f"channels.{name}.approvals": channel.approvals for name, channel in config.channels.items()}
    for section, rules in {"approvals": config.approvals, **sections}.items():
        for pattern, rule in rules.items():
            yield f"{section}.{pattern}", pattern, rule


def _check_approvers(key: str, rule: ApprovalRule) -> None:
    if not rule.approvers:
        raise SetupError(f"{key}.approvers: name at least one approver, or leave the key out.")
    for approver in rule.approvers:
        if approver not in _ROLES and not _PERSON_OR_GROUP.fullmatch(approver):
            raise SetupError(
                f'{key}.approvers: "{approver}" is not a user id (U…, W…), a user group id (S…) or a role. '
                + suggest(approver, _ROLES)
            )


def _check_ids(config: Config) -> None:
    allowed = [channel for channel in config.access.channels or () if channel != "dms"]
    for key, channels in (("channels", list(config.channels)), ("access.channels", allowed)):
        for channel in channels:
            if not _CHANNEL.fullmatch(channel):
                raise SetupError(
                    f'{key}: "{channel}" is not a channel id. Copy the id, such as C0456ABCD, '
                    "from the foot of the channel's details in Slack."
                )
    for name, watch in config.watches.items():
        if config.access.channels is not None and watch.channel not in allowed:
            raise SetupError(f"watches.{name}.channel: add {watch.channel} to access.channels too.")
    for person in config.access.people or ():
        if not _PERSON_OR_GROUP.fullmatch(person):
            raise SetupError(f'access.people: "{person}" is not a user id (U…, W…) or a user group id (S…).')
