"""Each person's connections, and where they allow results to be shown. This is the graph's `Accounts`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.accounts.tokens import Keys, TokenStore
from bot.approvals import store as approvals
from bot.database.rows import fetch_all, fetch_one
from bot.database.threads import locked
from bot.notices.account import Account
from bot.runtime.settings import Settings, for_accounts
from bot.slack.thread_ids import is_direct
from graph.config.schema import Config
from graph.errors import ToolError
from graph.thread.postgres import Pool
from graph.tools.mcp.server_address import ServerAddress
from graph.tools.tool import ToolContext
from graph.turn import Private, Question, Reply, Turn

if TYPE_CHECKING:
    from mcp.client.oauth import UserAuth

    from bot.accounts.oauth_client import OAuthServer

START_PATH = "/oauth/start/"
_THIS_TIME, _ALWAYS = "This time", "Always in this channel"
_CARDS_FOR = "requester = %s AND proposal #>> '{private,server}' = %s AND proposal #>> '{private,kind}' = %s"
_OF_THIS_RUN = "run_id IN (SELECT id FROM runs WHERE thread_id = %s AND ended_at IS NULL AND is_side = %s)"


async def open_connections(settings: Settings, config: Config, pool: Pool) -> "Connections | None":
    """None unless a server has `auth = "person"`."""
    endpoints = [ServerAddress.resolve(name, server) for name, server in config.mcp.items() if server.auth]
    if not endpoints:
        return None
    from bot.accounts.oauth_client import OAuthServer  # The MCP libraries are slow to import.

    public_url, keys = for_accounts(settings, endpoints[0].name)
    tokens = TokenStore(pool, Keys(keys))
    await tokens.rotate()
    return Connections(
        pool, tokens, public_url, {e.name: OAuthServer(e, tokens, public_url) for e in endpoints}
    )


@dataclass(frozen=True)
class Connections:
    pool: Pool
    tokens: TokenStore
    public_url: str
    servers: dict[str, "OAuthServer"]

    def auth(self, server: str, person: str) -> "UserAuth":
        return self.servers[server].auth(person)

    async def has_consent(self, server: str, turn: Turn) -> bool:
        return is_direct(turn.channel) or bool(await self._consent(server, turn))

    async def obtain_consent(self, server: str, desk: ToolContext) -> None:
        turn = desk.turn
        assert turn
        if is_direct(turn.channel):
            return
        if not (answer := await self._consent(server, turn)):
            text, options = f"May results from {server} be shown?", (_THIS_TIME, _ALWAYS)
            reply = await desk.ask(Question(text, options, private=Private("consent", server)))
            _require(reply, f"agreed to show results from {server} here, and can ask in a direct message")
            answer = reply.value
        if answer == _ALWAYS:
            async with self.pool.connection() as conn:
                await conn.execute(
                    "INSERT INTO consents VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                    [turn.asker.id, server, turn.channel],
                )

    async def obtain_sign_in(self, server: str, desk: ToolContext, scopes: Sequence[str]) -> None:
        private = Private("sign_in", server, link=self.public_url + START_PATH, scopes=tuple(scopes))
        reply = await desk.ask(Question(f"Connect your account at {server}.", private=private, id="sign-in"))
        _require(reply, f"connected an account at {server}")

    async def signed_in(self, person: str, server: str) -> None:
        """Let every request go on that waited for this."""
        async with self.pool.connection() as conn:
            waiting = await approvals.where(
                conn, f"state = 'pending' AND {_CARDS_FOR}", person, server, "sign_in"
            )
        for seen in waiting:
            async with locked(self.pool, seen.thread_id) as conn:
                if (card := await approvals.load(conn, seen.id)) and card.state == "pending":
                    card.answer = "Signed in"
                    await approvals.vote(conn, card, person)

    async def accounts_of(self, person: str) -> list[Account]:
        async with self.pool.connection() as conn:
            saved = await fetch_all(
                conn, "SELECT * FROM consents WHERE person = %s ORDER BY channel", [person]
            )
        return [
            Account(name, await server.state(person), [r["channel"] for r in saved if r["server"] == name])
            for name, server in self.servers.items()
        ]

    async def disconnect(self, person: str, server: str) -> None:
        if server in self.servers:
            await self.auth(server, person).delete_tokens()

    async def forget_consents(self, person: str, server: str) -> None:
        async with self.pool.connection() as conn:
            await conn.execute("DELETE FROM consents WHERE person = %s AND server = %s", [person, server])

    async def _consent(self, server: str, turn: Turn) -> str | None:
        """The choice that was saved for this channel, or made earlier in this run."""
        person = turn.asker.id
        async with self.pool.connection() as conn:
            query = "SELECT channel FROM consents WHERE person = %s AND server = %s AND channel = %s"
            if await fetch_one(conn, query, [person, server, turn.channel]):
                return _ALWAYS
            cards = await approvals.where(
                conn,
                f"state = 'answered' AND {_CARDS_FOR} AND {_OF_THIS_RUN}",
                *(person, server, "consent", turn.thread_id, bool(turn.pending)),
            )
        return cards[-1].answer if cards else None


def _require(reply: Reply, what: str) -> None:
    if reply.state != "answered":
        raise ToolError(f"Nothing was done: the asker has not {what}. Do not try again. Report this.")
