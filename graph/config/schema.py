"""The shape of `tower.toml`. Everything is optional."""

import re
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
)

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_duration(value: object) -> timedelta:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", value) if isinstance(value, str) else None
    if not match:
        raise ValueError('write a number and a unit (s, m, h or d), such as "24h"')
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def _variable_name(name: str) -> str:
    # Later messages quote the name, so a secret that was pasted in its place must not get that far.
    if not re.fullmatch("[A-Z_][A-Z0-9_]*|[a-z_]+", name):
        raise ValueError('write the name of an environment variable, such as "MY_KEY", not its value')
    return name


def _exact_domain(domain: str) -> str:
    if not set("*?").isdisjoint(domain) or domain.startswith("."):
        raise ValueError('patterns are not matched here, so list each domain, such as "eu.example.com"')
    return domain


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
Variable = Annotated[str, AfterValidator(_variable_name)]
Domain = Annotated[str, AfterValidator(_exact_domain)]


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser()).absolute()


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A relative path starts at the folder of the config file."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _model_table(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class Price(Section):
    """For a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


def _native_provider(name: str) -> str | None:
    return None if name == "openai" else name.replace("-", "_")


class ModelAddress(Section):
    name: str = Field(default="gpt-6-luna", min_length=1)
    base_url: str | None = None
    api_key_env: Variable | None = None
    provider: Annotated[str, AfterValidator(_native_provider)] | None = None
    api: Literal["responses", "chat"] | None = None
    extra_body: dict[str, JsonValue] = {}
    headers: dict[str, str] = {}
    headers_env: dict[str, Variable] = {}
    """Header name to the environment variable that holds its value."""
    reasoning_effort: str | None = None
    price: Price | None = None

    def __hash__(self) -> int:
        return hash((self.name, self.base_url))


class ModelConfig(ModelAddress):
    temperature: float = Field(default=0.1, ge=0, le=2)
    routing: Literal["tools", "json"] = "tools"
    images: bool = True
    max_output_tokens: PositiveInt | None = None
    timeout: Duration = timedelta(minutes=2)
    retries: NonNegativeInt = 2
    fallback: Annotated[ModelAddress | None, BeforeValidator(_model_table)] = None

    def at(self, address: ModelAddress) -> Self:
        """These settings for the model at that address, with no fallback."""
        keys = {key: getattr(address, key) for key in ModelAddress.model_fields}
        return self.model_copy(update={**keys, "fallback": None})


ModelChoice = Annotated[ModelConfig, BeforeValidator(_model_table)]


class MemberConfig(Section):
    description: str = ""
    avoid: str = ""
    prompt: str = ""
    model: ModelChoice = ModelConfig()
    """Only the keys that are written here override `[model]`."""


def _graph_reference(reference: str, info: ValidationInfo) -> str:
    source, _, attribute = reference.rpartition(":")
    return f"{_beside_config(Path(source), info)}:{attribute}" if source.endswith(".py") else reference


class AgentConfig(MemberConfig):
    tools: tuple[str, ...] = ()
    graph: Annotated[str, AfterValidator(_graph_reference)] | None = None
    """The operator's own LangGraph graph, as "./file.py:attribute" or "module:attribute"."""
    input: str = "messages"
    output: str = "messages"
    private: bool = False
    """Whether that graph is off wherever databases are."""


class TeamConfig(MemberConfig):
    mode: Literal["supervisor", "router", "sequential"] = "supervisor"
    members: tuple[str, ...] = ()


class DatabaseConfig(Section):
    url_env: Variable
    description: str = ""
    writable: bool = False
    definitions: ConfigPath | None = None


class McpConfig(Section):
    url: str | None = None
    token_env: Variable | None = None
    headers_env: dict[str, Variable] = {}
    """Header name to the environment variable that holds its value."""
    auth: Literal["person"] | None = None
    """With "person", each person signs in to the server with their own account."""
    client_id_env: Variable | None = None
    client_secret_env: Variable | None = None
    issuer: str | None = None
    scopes: tuple[str, ...] | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """The environment variables that the command is given."""
    exempt: tuple[str, ...] = ()
    """Names or patterns of this server's tools that need no approval."""
    timeout: Duration = timedelta(seconds=60)


class ApprovalRule(Section):
    approvers: tuple[str, ...] = ("requester", "admins")
    quorum: PositiveInt = 1
    allow_requester: bool = True
    expires: Duration = timedelta(hours=24)
    standing: Duration | None = None
    """How long approvers may allow a routine the same call without a card."""
    may_vary: tuple[str, ...] | None = None
    """The arguments that may differ between such calls."""


class EmailConfig(Section):
    allowed_domains: tuple[Domain, ...] | None = None
    """By default, the domain of SMTP_FROM."""


class ChannelConfig(Section):
    team: str = "main"
    prompt: str = ""
    require_mention: bool = False
    approvals: dict[str, ApprovalRule] = {}


_ANY_CHANNEL = ChannelConfig()


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error})") from None
    return pattern


def _slack_id(initials: str, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(f"[{initials}][A-Z0-9_]+", value):
            raise ValueError(f"write the id of {what}, such as {initials[0]}0456ABCD, not a name")
        return value

    return AfterValidator(check)


class WatchConfig(Section):
    channel: Annotated[str, _slack_id("CG", "a channel")]
    authors: tuple[Annotated[str, _slack_id("BUW", "a bot or a person")], ...] = ()
    """Empty: anyone."""
    match: Annotated[str, AfterValidator(_pattern)] = ""
    request: str = Field(min_length=1)
    owner: Annotated[str, _slack_id("UW", "a person")]
    per_hour: PositiveInt = 20
    bot_runs: PositiveInt = 100
    """The most runs on bots' messages since a person last wrote in the channel."""


def _place(value: str) -> str:
    if not re.fullmatch("dms|[CG][A-Z0-9_]+", value):
        raise ValueError('this is not a channel id, such as C0456ABCD, or "dms"')
    return value


class KnowledgeConfig(Section):
    path: ConfigPath
    description: str = ""
    channels: tuple[Annotated[str, AfterValidator(_place)], ...] | None = None


class SkillsConfig(Section):
    path: ConfigPath


def _host(name: str) -> str:
    if "/" in name or name.count(":") == 1:
        raise ValueError('write only the name of a host, such as "wiki.example.com" or "*"')
    return name.lower()


class WebConfig(Section):
    hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = ("*",)


class AccessConfig(Section):
    channels: tuple[str, ...] | None = None
    """Channel ids, and "dms" for direct messages. Unset: everywhere."""
    people: tuple[str, ...] | None = None
    """User and user group ids. Unset: everyone."""
    bots: tuple[str, ...] = ()
    external_users: bool = False
    private_tools: tuple[Literal["shared_channels", "dms", "guests"], ...] = ()
    """Where databases and MCP tools are on although they are off there by default."""


class SlackConfig(Section):
    stream: bool = True


class Limits(Section):
    max_delegations: PositiveInt = 8
    max_steps: PositiveInt = 20
    max_calls_per_reply: PositiveInt = 16
    turn_time: Duration = timedelta(minutes=15)
    history_tokens: int = Field(default=6000, ge=500)
    run_tokens: PositiveInt = 500_000
    daily_tokens_per_person: PositiveInt | None = None
    daily_tokens_per_channel: PositiveInt | None = None
    series_gap: Duration = timedelta(seconds=3)
    concurrent_runs: PositiveInt = 128
    database_connections: PositiveInt = 16
    takeover_after: Duration = Field(default=timedelta(seconds=8), ge=timedelta(seconds=1))
    retention: Duration | None = None
    routine_gap: Duration = timedelta(minutes=15)
    routines_per_person: NonNegativeInt = 25


class Config(Section):
    model: ModelChoice = ModelConfig()
    teams: dict[str, TeamConfig] = {}
    agents: dict[str, AgentConfig] = {}
    mcp: dict[str, McpConfig] = {}
    databases: dict[str, DatabaseConfig] = {}
    knowledge: dict[str, KnowledgeConfig] = {}
    skills: SkillsConfig | None = None
    web: WebConfig | None = None
    approvals: dict[str, ApprovalRule] = {}
    email: EmailConfig = EmailConfig()
    channels: dict[str, ChannelConfig] = {}
    watches: dict[str, WatchConfig] = {}
    access: AccessConfig = AccessConfig()
    slack: SlackConfig = SlackConfig()
    limits: Limits = Limits()

    def channel(self, channel_id: str) -> ChannelConfig:
        return self.channels.get(channel_id) or _ANY_CHANNEL

    def approval_rule(self, tool: str, channel_id: str) -> ApprovalRule | None:
        """The channel's rules come first. Among rules, an exact name wins, then the longest pattern."""
        for rules in (self.channel(channel_id).approvals, self.approvals):
            if matching := [pattern for pattern in rules if fnmatchcase(tool, pattern)]:
                return rules[tool if tool in rules else max(matching, key=len)]
        return None
