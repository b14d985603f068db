"""Look up many people in few calls."""

from collections.abc import Collection
from contextlib import suppress

from async_lru import alru_cache

from bot.slack.client import RATE_LIMIT_SECONDS, SlackError
from bot.slack.directory import Directory, Person

# Slack allows 100 look-ups a minute, and every run needs one. Its list gives up to 1,000 people a call.
MOST_LOOK_UPS = 40
_LIST_SECONDS = 5 * 60


class People:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._everyone = alru_cache(maxsize=1, ttl=_LIST_SECONDS)(self._list_everyone)

    async def look_up(self, ids: Collection[str]) -> list[Person]:
        """All of them, or a `SlackError`."""
        listed = await self._listed(ids)
        unlisted = [user_id for user_id in ids if user_id not in listed]
        if len(unlisted) > MOST_LOOK_UPS:
            self._everyone.cache_clear()  # They may all be new, and be in the next list.
            raise SlackError("too_many_unknown_people")
        return [*listed.values(), *[await self._directory.person(user_id) for user_id in unlisted]]

    async def names(self, ids: Collection[str]) -> dict[str, str]:
        """A person whom Slack does not name is left out, or is named by their id."""
        names = {}
        with suppress(SlackError):
            names = {user_id: person.name for user_id, person in (await self._listed(ids)).items()}
        unlisted = [user_id for user_id in ids if user_id not in names]
        return names | await self._directory.names(unlisted[:MOST_LOOK_UPS])

    async def _listed(self, ids: Collection[str]) -> dict[str, Person]:
        everyone = await self._everyone() if len(ids) > MOST_LOOK_UPS else {}
        return {user_id: everyone[user_id] for user_id in ids if user_id in everyone}

    async def _list_everyone(self) -> dict[str, Person]:
        return {person.id: person async for person in self._directory.everyone(retry_for=RATE_LIMIT_SECONDS)}
