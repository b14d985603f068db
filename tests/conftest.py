import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.postgres"]

MALFORMED = ("invalid_blocks", "invalid_arguments", "msg_blocks_too_long", "msg_too_long", "view_too_large")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
async def world(database_url, tmp_path):
    from tests.support.world import open_world  # imports the whole bot, which most unit tests do without

    async with open_world(database_url, tmp_path) as world:
        yield world
        assert not world.model.refusals
        assert not [
            call.detail
            for call in world.slack.calls
            if call.outcome in MALFORMED and call.detail != call.outcome
        ]
