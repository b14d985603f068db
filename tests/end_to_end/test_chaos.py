import pytest

from tests.chaos import run_chaos

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
async def test_a_short_chaos_run_loses_and_repeats_nothing(tmp_path):
    counts, summary = await run_chaos(
        tmp_path, seed=1, replicas=3, messages=80, approvals=10, pace=0.35, fault_gap=0.3, patience=150
    )
    assert set(counts.values()) == {0}, (counts, summary)
    assert summary["emails sent"] == summary["emails wanted"] > 0
    assert summary["answers streamed"] > 0
    assert summary["cards left working"] == 0
