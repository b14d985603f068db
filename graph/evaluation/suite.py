"""Run a file of cases against a configured team."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from graph.build import build_member
from graph.config.roster import AgentRole, TeamRole, agents_of
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import SetupError
from graph.evaluation.cases import Case
from graph.evaluation.trial import Outcome, Trial
from graph.models.chat import Models
from graph.prompts import paragraphs, prompt
from graph.tools.tool import Tool
from graph.tools.toolbox import open_toolbox, wire_name

_FAILURES_BEFORE_GIVING_UP = 3


@dataclass(frozen=True)
class Options:
    flat: bool
    first_only: bool
    max_tokens: int
    concurrency: int


async def run_cases(
    cases: list[Case],
    team: TeamRole,
    config: Config,
    environment: Environment,
    options: Options,
    on_outcome: Callable[[Outcome], None],
    host_tools: Sequence[Tool] = (),
) -> list[Outcome]:
    if options.flat and team.model.routing == "json":
        raise SetupError('--flat needs a model that can call tools, and this team has routing = "json".')
    finished: list[Outcome] = []
    slots = asyncio.Semaphore(options.concurrency)
    async with AsyncExitStack() as stack:
        # A running bot would clear these threads out of its own cache.
        environment = replace(environment, cache_dir=Path(stack.enter_context(TemporaryDirectory())))
        models = await stack.enter_async_context(Models(environment))
        toolbox = await stack.enter_async_context(open_toolbox(config, environment, host_tools))
        router = _measured(team, options.max_tokens)
        held = None
        if options.flat:
            patterns = {
                m.name: [tool for agent in agents_of(m) for tool in agent.tools] for m in team.members
            }
            held = {m: [wire_name(tool.name) for tool in await toolbox.held(p)] for m, p in patterns.items()}
            instructions = paragraphs(prompt("generalist"), team.prompt)
            router = AgentRole(
                team.name, "", "", instructions, router.model, tuple(chain(*patterns.values()))
            )
        member = build_member(router, models, toolbox)
        trial = Trial(member, _with_every_gate(config), toolbox, held, options.first_only)

        async def run(case: Case) -> Outcome | None:
            async with slots:
                if len(finished) >= _FAILURES_BEFORE_GIVING_UP and _never_answered(finished):
                    return None
                finished.append(outcome := await trial.run(case))
                on_outcome(outcome)
                return outcome

        outcomes = [outcome for outcome in await asyncio.gather(*map(run, cases)) if outcome]
    if _never_answered(outcomes):
        raise SetupError(str(outcomes[0].failure))
    return outcomes


def _measured(role: AgentRole | TeamRole, max_tokens: int) -> AgentRole | TeamRole:
    """With a fallback, the figures would be of two models at once."""
    model = role.model.model_copy(update={"max_output_tokens": max_tokens, "fallback": None})
    if isinstance(role, AgentRole):
        return replace(role, model=model)
    return replace(role, model=model, members=tuple(_measured(each, max_tokens) for each in role.members))


def _with_every_gate(config: Config) -> Config:
    """A case belongs to no channel, so a tool that needs approval in any of them counts as gated."""
    rules = {tool: rule for channel in config.channels.values() for tool, rule in channel.approvals.items()}
    return config.model_copy(update={"approvals": rules | config.approvals})


def _never_answered(outcomes: list[Outcome]) -> bool:
    return all(outcome.failure and not outcome.input_tokens for outcome in outcomes)
