"""Run a file of cases against a configured team."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from graph.agents.supervisor import Supervisor
from graph.config.roster import TeamRole
from graph.config.schema import Config
from graph.environment import Environment
from graph.errors import SetupError
from graph.evaluation.cases import Case
from graph.evaluation.trial import Generalist, Outcome, try_case
from graph.models.chat import Models
from graph.team import assemble
from graph.tools.toolbox import open_toolbox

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
) -> list[Outcome]:
    if options.flat and team.model.routing == "json":
        raise SetupError('--flat needs a model that can call tools, and this team has routing = "json".')
    finished: list[Outcome] = []
    slots = asyncio.Semaphore(options.concurrency)
    async with Models(environment) as models, open_toolbox(config, environment) as toolbox:
        # With the fallback, the figures would be of two models at once.
        model = models.get(
            team.model.model_copy(update={"max_output_tokens": options.max_tokens, "fallback": None})
        )
        router: Supervisor | Generalist
        if options.flat:
            router = await Generalist.of(team, model, toolbox)
        else:
            router = Supervisor(team, model, assemble(team, models, toolbox).members)

        async def run(case: Case) -> Outcome | None:
            async with slots:
                if len(finished) >= _FAILURES_BEFORE_GIVING_UP and _never_answered(finished):
                    return None
                finished.append(
                    outcome := await try_case(router, case, config, first_only=options.first_only)
                )
                on_outcome(outcome)
                return outcome

        outcomes = [outcome for outcome in await asyncio.gather(*map(run, cases)) if outcome]
    if _never_answered(outcomes):
        raise SetupError(str(outcomes[0].failure))
    return outcomes


def _never_answered(outcomes: list[Outcome]) -> bool:
    return all(outcome.failure and not outcome.input_tokens for outcome in outcomes)
