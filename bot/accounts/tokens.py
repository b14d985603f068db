"""Where the MCP SDK keeps people's tokens: in Postgres, encrypted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from bot.database.rows import fetch_all, fetch_one
from graph.thread.postgres import Connection, Pool

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey


class Keys:
    """The keys in TOWER_SECRET_KEY. The first encrypts, and any of them decrypts."""

    def __init__(self, texts: list[str]) -> None:
        keys = [Fernet(text) for text in texts]
        self._all, self._first = MultiFernet(keys), MultiFernet(keys[:1])

    def encrypt(self, text: str) -> str:
        return self._all.encrypt(text.encode()).decode()

    def decrypt(self, encrypted: str, *, first_key_only: bool = False) -> str | None:
        try:
            return (self._first if first_key_only else self._all).decrypt(encrypted.encode()).decode()
        except (InvalidToken, UnicodeError):
            return None


@dataclass(frozen=True)
class TokenStore:
    """The SDK's `OAuthStore`. A value that no key opens counts as absent, so its owner signs in again."""

    pool: Pool
    keys: Keys

    async def get(self, key: "StoreKey", /) -> str | None:
        async with self.pool.connection() as conn:
            return await self._read(conn, str(key))

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        name = str(key)
        async with self.pool.connection() as conn, conn.transaction():
            # A row lock would not cover a key that has no row yet.
            await conn.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])
            if await self._read(conn, name) != expected:
                return False
            await conn.execute("DELETE FROM oauth_values WHERE key = %s", [name])
            if value is not None:
                await conn.execute(
                    "INSERT INTO oauth_values VALUES (%s, %s, now() + %s::integer * interval '1 second')",
                    [name, self.keys.encrypt(value), ttl],
                )
            return True

    async def rotate(self) -> None:
        """Encrypt under the first key whatever is under another, so that the others can be dropped."""
        async with self.pool.connection() as conn:
            for row in await fetch_all(conn, "SELECT key, value FROM oauth_values"):
                stored = row["value"]
                if not self.keys.decrypt(stored, first_key_only=True) and (text := self.keys.decrypt(stored)):
                    await conn.execute(
                        "UPDATE oauth_values SET value = %s WHERE key = %s AND value = %s",
                        [self.keys.encrypt(text), row["key"], stored],
                    )

    async def delete_expired(self) -> None:
        async with self.pool.connection() as conn:
            await conn.execute("DELETE FROM oauth_values WHERE expires_at < now()")

    async def _read(self, conn: Connection, name: str) -> str | None:
        query = "SELECT value FROM oauth_values WHERE key = %s AND coalesce(expires_at > now(), true)"
        row = await fetch_one(conn, query, [name])
        return self.keys.decrypt(row["value"]) if row else None
