import pytest


@pytest.fixture
async def office(pool, thread_id, tmp_path):
    from tests.support.team import open_office  # Slow to import, and the tools' tests do without it.

    async with open_office(pool, thread_id, tmp_path) as office:
        yield office
