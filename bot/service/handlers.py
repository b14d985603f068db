"""Connect what takes Slack's events and clicks to what runs the requests."""

from collections.abc import Callable
from functools import partial

from slack_bolt.async_app import AsyncApp

from bot.accounts.connections import Connections
from bot.approvals.decisions import Decisions
from bot.approvals.ledger import Ledger
from bot.intake.bolt_app import build_app
from bot.intake.catch_up import ThreadReader
from bot.intake.inbox import Inbox
from bot.interactions.account_buttons import AccountsOnHome
from bot.interactions.agent_view import AgentView
from bot.interactions.clicks import Clicks
from bot.interactions.home_tab import Home
from bot.interactions.routine_buttons import RoutineButtons, routines_in_home
from bot.interactions.shortcut import AskShortcut
from bot.receipts.week import week_for_admins
from bot.routines.watches import Watches
from bot.runs.admission import Admission
from bot.runs.briefing import Briefing
from bot.runs.controls import Controls
from bot.runs.fairness import Fairness
from bot.runs.runner import Runner
from bot.service.bot_tools import BotTools, Resources
from bot.workspace.channels.fetched_files import drop_unreadable_files
from graph.team import Team


class Handlers:
    """Making this starts nothing. `assembly.py` does that, in order."""

    def __init__(
        self, resources: Resources, tools: BotTools, team: Team, connections: Connections | None
    ) -> None:
        config, client, identity = resources.config, resources.client, resources.identity
        directory, pool, intake_pool = resources.directory, resources.pool, resources.intake_pool

        decisions = Decisions(intake_pool, config, directory, team)
        controls = Controls(intake_pool, config, directory, decisions)
        watches = Watches(intake_pool, config, resources.clock)
        self.inbox = Inbox(intake_pool, config, identity, directory, controls, watches)
        self.reader = ThreadReader(client, self.inbox)

        briefing = Briefing(client, identity, directory, self.reader)
        admission = Admission(config, directory, briefing, team, partial(drop_unreadable_files, tools.rights))
        fairness = Fairness(config.limits.concurrent_runs)
        self.runner = Runner(pool, config, team, directory, admission, Ledger(pool), fairness)

        accounts = AccountsOnHome(connections)
        sections = [partial(week_for_admins, pool, directory), partial(routines_in_home, tools.routines)]
        self.home = Home(pool, config, client, identity, directory, [accounts.section, *sections])
        self._listeners: list[Callable[[AsyncApp], None]] = [
            tools.action_tokens.listen,
            Clicks(client, decisions, controls).listen,
            # Before Home, whose listener would take the opening of any tab.
            AgentView(client, identity, config, team, controls).listen,
            AskShortcut(client, identity, controls).listen,
            self.home.listen,
            partial(accounts.listen, redraw=self.home.redraw),
            RoutineButtons(client, tools.routines, self.home.redraw).listen,
        ]

    def bolt_app(self, signing_secret: str | None) -> AsyncApp:
        reader = self.reader
        return build_app(
            reader.client,
            signing_secret,
            self.inbox,
            self._listeners,
            on_failure=reader.may_have_missed_events.set,
        )
