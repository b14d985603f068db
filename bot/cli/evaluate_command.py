"""`threadtower eval`."""

from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    cases: Annotated[
        Path | None,
        typer.Argument(
            help='Lines of {"request": ..., "route": [...], "expected": ...}. Default: a small built-in set.'
        ),
    ] = None,
    team: Annotated[str, typer.Option(help="The team to measure.")] = "main",
    flat: Annotated[bool, typer.Option("--flat", help="Use one agent that holds all the tools.")] = False,
    first_step: Annotated[bool, typer.Option("--first-step", help="Judge only the first decision.")] = False,
    min_accuracy: Annotated[float, typer.Option(min=0, max=1, help="Exit with 1 below this share.")] = 0,
    max_tokens: Annotated[int, typer.Option(min=16, help="The longest reply to wait for.")] = 1024,
    concurrency: Annotated[int, typer.Option(min=1, help="Cases to run at once.")] = 4,
) -> None:
    """Measure how the team routes requests, and judge its answers. No gated tool runs."""
    import asyncio

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from bot.runtime.settings import load_settings
    from bot.service.bot_tools import described_tools
    from graph.config.hints import suggest
    from graph.config.loading import load_config
    from graph.config.roster import build_roster
    from graph.errors import SetupError
    from graph.evaluation.cases import read_cases, starter_cases

    settings = load_settings()
    config = load_config(settings.tower_config)
    environment, tools = settings.for_team(), described_tools(config)
    roster = build_roster(config, environment, [tool.name for tool in tools])
    if team not in roster:
        raise SetupError(f'--team: there is no team "{team}". {suggest(team, roster)}')
    members = [member.name for member in roster[team].members]
    wanted = read_cases(cases, members) if cases else starter_cases(members)
    if first_step and not (wanted := [case for case in wanted if case.route is not None]):
        raise SetupError('--first-step judges routes, and none of the cases has a "route".')

    from graph.evaluation.report import accuracy, report
    from graph.evaluation.suite import Options, run_cases

    options = Options(flat, first_step, max_tokens, concurrency)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task(roster[team].model.name, total=len(wanted))
        outcomes = asyncio.run(
            run_cases(
                wanted, roster[team], config, environment, options, lambda _: progress.advance(bar), tools
            )
        )
    typer.echo(report(outcomes))
    if accuracy(outcomes) < min_accuracy:
        typer.echo(f"That is below --min-accuracy {min_accuracy:g}.", err=True)
        raise typer.Exit(1)
