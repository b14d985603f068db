"""Draw a config's teams, agents, tools and gates, as a tree or as Mermaid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from bot.service.bot_tools import described_tools
from graph.config.roster import ROOT, THREAD_TOOLS, AgentRole, TeamRole, build_roster
from graph.config.schema import ApprovalRule, Config
from graph.environment import Environment
from graph.tools.tool import Tool
from graph.tools.toolbox import Toolbox, open_toolbox

_WHY_OFF = {
    "send_email": "SMTP_URL is not set",
    "query_database": "no [databases] are configured",
    "execute_sql": "it needs a writable database and named approvers",
}


@dataclass(frozen=True)
class Node:
    name: str
    note: str = ""
    children: tuple["Node", ...] = ()


async def outline(config: Config, environment: Environment) -> list[Node]:
    """The root team, then each channel whose team or gates differ from it."""
    async with open_toolbox(config, environment, described_tools(config)) as toolbox:
        roster = build_roster(config, environment, toolbox.host_tools)
        trees = [await _node(roster[ROOT], config, "", toolbox)]
        for channel_id, channel in config.channels.items():
            if channel.team != ROOT or channel.approvals:
                team = await _node(roster[channel.team], config, channel_id, toolbox)
                trees.append(Node(f"channel {channel_id}", children=(team,)))
    return trees


def as_tree(trees: list[Node]) -> str:
    def lines(node: Node) -> Iterator[str]:
        yield f"{node.name} ({node.note})" if node.note else node.name
        for place, child in enumerate(node.children, 1):
            first, *rest = lines(child)
            branch, trunk = ("└── ", "    ") if place == len(node.children) else ("├── ", "│   ")
            yield branch + first
            yield from (trunk + line for line in rest)

    return "\n\n".join("\n".join(lines(tree)) for tree in trees)


def as_mermaid(trees: list[Node]) -> str:
    numbers = count()

    def lines(node: Node, parent: str | None) -> Iterator[str]:
        key = f"n{next(numbers)}"
        label = "<br/>".join(_escape(part) for part in (node.name, node.note) if part)
        yield f'    {parent} --> {key}["{label}"]' if parent else f'    {key}["{label}"]'
        for child in node.children:
            yield from lines(child, key)

    return "\n".join(["flowchart LR", *(line for tree in trees for line in lines(tree, None))])


async def _node(role: AgentRole | TeamRole, config: Config, channel: str, toolbox: Toolbox) -> Node:
    if isinstance(role, TeamRole):
        members = tuple([await _node(member, config, channel, toolbox) for member in role.members])
        note: list[str] = [role.mode]
        if role.mode != "sequential":
            note += [role.model.name, *(["JSON routing"] if role.model.routing == "json" else [])]
        return Node(role.name, ", ".join(note), members)
    if role.mount:
        return Node(role.name, f"the graph {role.mount.reference}")
    tools = [Node(tool.name, _gate(tool, config, channel)) for tool in await toolbox.held(role.tools)]
    for pattern in role.tools:
        if pattern not in THREAD_TOOLS and not await toolbox.held([pattern]):
            server = pattern.partition(".")[0]
            why = _WHY_OFF.get(pattern) or toolbox.servers.problems().get(server)
            if server in config.mcp and config.mcp[server].auth:
                tools.append(Node(pattern, "with each person's own account"))
            else:
                tools.append(Node(pattern, f"off: {why}" if why else "off"))
    return Node(role.name, role.model.name, tuple(tools))


def _gate(tool: Tool, config: Config, channel: str) -> str:
    rule = config.approval_rule(tool.name, channel) or (ApprovalRule() if tool.risky else None)
    if rule is None:
        return ""
    never = "" if rule.allow_requester else ", never the requester"
    return f"needs approval: {rule.quorum} of {', '.join(rule.approvers)}{never}"


def _escape(text: str) -> str:
    return "".join(f"#{ord(character)};" if character in '"<>#&`' else character for character in text)
