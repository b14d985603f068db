"""Who is on the team: the config laid over the built-in agents, with every reference resolved."""

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from graph.config.hints import suggest
from graph.config.schema import AgentConfig, Config, ModelAddress, ModelConfig, TeamConfig
from graph.environment import Environment
from graph.errors import SetupError
from graph.prompts import prompt

logger = logging.getLogger(__name__)

ROOT = "main"
BUILT_IN_AGENTS = {
    "code_agent": AgentConfig(
        description="Programming: implements, explains, debugs and runs code.",
        prompt=prompt("code_agent"),
        tools=("run_python",),
    ),
    "data_agent": AgentConfig(
        description=(
            "Data: queries CSV files, spreadsheets and databases, makes charts and workbooks,"
            " and knows the thread's earlier SQL."
        ),
        prompt=prompt("data_agent"),
        tools=("run_sql", "make_chart", "export_table", "query_database", "execute_sql"),
    ),
    "doc_agent": AgentConfig(
        description=(
            "Writing: drafts, summarises and translates text, reads documents and images, sends email."
        ),
        prompt=prompt("doc_agent"),
        tools=("read_document", "write_document", "send_email"),
    ),
}
BUILT_IN_TOOLS = tuple(tool for agent in BUILT_IN_AGENTS.values() for tool in agent.tools)
WORKSPACE_AGENT = "workspace_agent"
WORKSPACE_TOOLS = {
    "read_channel": "reads and catches up on Slack channels, this one too",
    "read_thread": "follows links to Slack messages",
    "search_slack": "searches Slack for what people said or decided",
    "search_knowledge": "looks things up in the company's own documents, such as a handbook",
    "read_url": "reads a web page or document at a link",
}
"""The tools that only a host can supply, each with what it adds to the agent's description."""
ROUTINE_TOOLS = (
    *("schedule_routine", "list_routines", "run_routine"),
    *("pause_routine", "resume_routine", "remove_routine"),
)
"""The host's tools that the root supervisor holds, and no agent."""
THREAD_TOOLS = ("read_note", "search_history", "remember", "forget")
"""Tools that come with the thread, and need no mention in the config."""

# Gateways that were set up for the first release know this name, and may know no other.
_UNNAMED_ON_OWN_SERVER = "gpt-4o-mini"
_SERVER_KEYS = ("base_url", "api_key_env", "provider", "api", "extra_body", "headers", "headers_env")
# A member's name is also the name of a tool, so it must be one that models accept.
_MEMBER_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,49}")


@dataclass(frozen=True)
class Role:
    name: str
    description: str
    avoid: str
    prompt: str
    model: ModelConfig


@dataclass(frozen=True)
class Mount:
    """Where an operator's own graph is, and the keys of its state that take the task and hold the answer."""

    agent: str
    reference: str
    input: str
    output: str
    is_private: bool


@dataclass(frozen=True)
class AgentRole(Role):
    tools: tuple[str, ...]
    mount: Mount | None = None


@dataclass(frozen=True)
class TeamRole(Role):
    mode: Literal["supervisor", "router", "sequential"]
    members: tuple["AgentRole | TeamRole", ...]


def agents_of(role: AgentRole | TeamRole) -> Iterator[AgentRole]:
    if isinstance(role, AgentRole):
        yield role
    else:
        for member in role.members:
            yield from agents_of(member)


def calls_a_model(role: AgentRole | TeamRole) -> bool:
    """False for an operator's graphs, and a sequence of them, which bring their own models."""
    if isinstance(role, AgentRole):
        return role.mount is None
    return role.mode != "sequential" or any(map(calls_a_model, role.members))


def needs_a_model(config: Config) -> bool:
    return any(map(calls_a_model, build_roster(config).values()))


def mounts(config: Config) -> dict[str, Mount]:
    agents = config.agents.items()
    return {
        name: Mount(name, agent.graph, agent.input, agent.output, agent.private)
        for name, agent in agents
        if agent.graph
    }


def build_roster(
    config: Config, environment: Environment | None = None, host_tools: Collection[str] = ()
) -> dict[str, TeamRole]:
    """Every team by name, the root first. The environment may replace the name under `[model]`."""
    resolver = _Resolver(config, _model_name(config.model, environment) if environment else None, host_tools)
    for channel_id, channel in config.channels.items():
        if channel.team not in resolver.teams:
            hint = suggest(channel.team, resolver.teams)
            raise SetupError(f'channels.{channel_id}.team: there is no team "{channel.team}". {hint}')
    return {name: resolver.team(name, ()) for name in resolver.teams}


def _model_name(model: ModelConfig, environment: Environment) -> str | None:
    is_named = environment.model or "name" in model.model_fields_set
    if model.provider and not is_named:
        raise SetupError(f'model.name: name the model to ask provider = "{model.provider}" for.')
    if is_named or not (model.base_url or environment.base_url):
        return environment.model
    logger.warning(
        "No model is named, so the server at the base URL is asked for %s, which OpenAI ends on "
        "14 January 2027. Set TOWER_MODEL, or name under [model].",
        _UNNAMED_ON_OWN_SERVER,
    )
    return _UNNAMED_ON_OWN_SERVER


class _Resolver:
    def __init__(self, config: Config, default_model: str | None, host_tools: Collection[str]) -> None:
        self.model = config.model.model_copy(update={"name": default_model or config.model.name})
        if fallback := self.model.fallback:
            self.model = self.model.model_copy(update={"fallback": _beside(self.model, fallback)})
        self.agents, self.mounts = dict(BUILT_IN_AGENTS), mounts(config)
        own = config.agents.get(WORKSPACE_AGENT)
        # A config from before this agent was built in may use its name, for an agent with a description.
        is_built_in = WORKSPACE_AGENT not in config.teams and not (own and own.description)
        if is_built_in:
            self.agents[WORKSPACE_AGENT] = _workspace_agent(host_tools)
        for name, agent in config.agents.items():
            self.agents[name] = self.agents.get(name, agent).model_copy(update=_written(agent))
        self.idle = {WORKSPACE_AGENT} if is_built_in and not self.agents[WORKSPACE_AGENT].tools else set()
        root = config.teams.get(ROOT, TeamConfig())
        if "members" not in root.model_fields_set:
            members = list(self.agents)
            # Unasked, it would be one more step of a sequence, or lack a model that can call tools.
            if is_built_in and not own and (root.mode == "sequential" or self.model.routing == "json"):
                members.remove(WORKSPACE_AGENT)
            root = root.model_copy(update={"members": tuple(members)})
        self.teams = {ROOT: root} | {name: team for name, team in config.teams.items() if name != ROOT}
        for section, names in (("agents", self.agents), ("teams", self.teams)):
            for name in names:
                self._check_name(f"{section}.{name}", name)

    def team(self, name: str, above: tuple[str, ...]) -> TeamRole:
        team, key = self.teams[name], f"teams.{name}.members"
        if name in above:
            cycle = " > ".join((*above[above.index(name) :], name))
            raise SetupError(f"teams.{above[-1]}.members: a team cannot contain itself ({cycle}).")
        if not team.members:
            raise SetupError(f"{key}: the team is empty. Name at least one agent or team.")
        if team.mode != "sequential" and len(set(team.members)) < len(team.members):
            raise SetupError(f"{key}: a member is named twice, which only a sequential team allows.")
        members: list[AgentRole | TeamRole] = []
        for member in [member for member in team.members if member not in self.idle] or team.members:
            if member in self.teams:
                members.append(self.team(member, (*above, name)))
            elif member in self.agents:
                members.append(self._agent(member, is_chosen=team.mode != "sequential"))
            else:
                hint = suggest(member, [*self.agents, *self.teams])
                raise SetupError(f'{key}: there is no agent or team "{member}". {hint}')
        description = team.description or " ".join(member.description for member in members)
        model = self._model(f"teams.{name}.model", team.model)
        return TeamRole(name, description, team.avoid, team.prompt, model, team.mode, tuple(members))

    def _agent(self, name: str, *, is_chosen: bool) -> AgentRole:
        agent, mount = self.agents[name], self.mounts.get(name)
        if not agent.description and (is_chosen or not mount):
            raise SetupError(
                f"agents.{name}.description: say what this agent does, so that work can be routed to it. "
                f"The built-in agents are {', '.join(BUILT_IN_AGENTS)} and {WORKSPACE_AGENT}."
            )
        if agent.private and not mount:
            raise SetupError(f"agents.{name}.private: only an agent with a graph can be private.")
        if mount:
            return AgentRole(name, agent.description or name, agent.avoid, "", self.model, (), mount)
        model = self._model(f"agents.{name}.model", agent.model)
        if agent.tools and model.routing == "json":
            if "routing" in agent.model.model_fields_set or model.name == self.model.name:
                raise SetupError(
                    f'agents.{name}: a model with routing = "json" is never sent tools. Give this agent its '
                    'own tool-calling model, as in model = { name = "...", routing = "tools" }, '
                    "or set tools = []."
                )
            model = model.model_copy(update={"routing": "tools"})
        if agent.tools and self.model.routing == "json" and not agent.model.fallback:
            # The shared fallback stands in for a model without tool calling, so it may have none either.
            model = model.model_copy(update={"fallback": None})
        return AgentRole(name, agent.description, agent.avoid, agent.prompt, model, agent.tools)

    def _model(self, key: str, own: ModelConfig) -> ModelConfig:
        changes = _written(own)
        if _is_elsewhere(own, self.model):
            # One server's key, headers and options are never sent to another.
            changes = {
                key: getattr(own, key) for key in (*_SERVER_KEYS, "reasoning_effort", "price")
            } | changes
        elif changes.get("name", self.model.name) != self.model.name:
            changes.setdefault("price", None)
        model = self.model.model_copy(update=changes)
        if own.fallback:
            model = model.model_copy(update={"fallback": _beside(model, own.fallback)})
        if not model.timeout:
            raise SetupError(f"{key if 'timeout' in changes else 'model'}.timeout: this must be above zero.")
        return model

    def _check_name(self, key: str, name: str) -> None:
        if not _MEMBER_NAME.fullmatch(name):
            raise SetupError(f"{key}: a name is a letter, then up to 49 letters, digits, _ or -.")
        if name in THREAD_TOOLS or (name in self.agents and name in self.teams):
            raise SetupError(f"{key}: this name is taken by a team or a built-in tool. Choose another.")


def _workspace_agent(host_tools: Collection[str]) -> AgentConfig:
    abilities = {tool: ability for tool, ability in WORKSPACE_TOOLS.items() if tool in host_tools}
    return AgentConfig(
        description=f"Sources outside this thread: {'; '.join(abilities.values()) or 'none are set up'}.",
        prompt=prompt(WORKSPACE_AGENT),
        tools=tuple(abilities),
    )


def _written(section: AgentConfig | ModelAddress) -> dict[str, object]:
    return {key: getattr(section, key) for key in section.model_fields_set}


def _beside(model: ModelConfig, fallback: ModelAddress) -> ModelAddress:
    """A fallback that names no server is on the same one as the model it stands in for."""
    if _is_elsewhere(fallback, model):
        return fallback
    return fallback.model_copy(update={key: getattr(model, key) for key in _SERVER_KEYS} | _written(fallback))


def _is_elsewhere(own: ModelAddress, shared: ModelAddress) -> bool:
    is_other_provider = "provider" in own.model_fields_set and own.provider != shared.provider
    return is_other_provider or bool(own.base_url and own.base_url != shared.base_url)
