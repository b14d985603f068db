import pytest

from graph.errors import TurnFailed
from graph.turn import Answer
from tests.graph.models.exchanges import in_turn
from tests.support.model import (
    ScriptedModel,
    context_too_long,
    cut,
    delegate,
    empty,
    hang,
    malformed,
    status,
    truncated,
    use,
)
from tests.support.pictures import png
from tests.support.team import clerk


async def test_passing_faults_cost_only_a_retry(office):
    await office.open()
    faults = [status(429), status(503), cut(), empty(), malformed("doc_agent"), malformed("doc_agent", "[1]")]
    for fault in faults:
        office.model.script = in_turn(fault, "Fine.")
        assert await office.ask() == Answer("Fine.", ()), fault


async def test_lasting_faults_are_explained_and_the_next_turn_works(office):
    await office.open(config="[model]\nretries = 0")
    for fault, explanation in [
        (status(429), "rate limit"),
        (status(429, error_code="insufficient_quota"), "out of credit"),
        (status(500), "HTTP 500"),
        (status(404), "was not found"),
        (status(400, "llama3 does not support tools"), 'routing = "json"'),
        (status(400, f"Bad field near {office.model.key}"), r"Bad field near \[hidden\]"),
        (cut(), "broke off"),
        (empty(), "no usable reply"),
        (malformed("run_python"), "no usable reply"),
        (context_too_long(), "too long"),
    ]:
        office.model.script = lambda call, fault=fault: fault if call.task else delegate("code_agent")
        with pytest.raises(TurnFailed, match=explanation):
            await office.ask()
    assert set(office.host.states()) == {("code_agent", "failed")}

    office.model.script = lambda call: "Back."
    assert (await office.ask()).text == "Back."


async def test_a_model_that_hangs_times_out(office):
    await office.open(lambda call: hang(), '[model]\nretries = 0\ntimeout = "0.1s"')

    with pytest.raises(TurnFailed, match="did not answer in time"):
        await office.ask()


async def test_a_wrong_key_is_named_but_not_shown(office):
    await office.open(api_key="sk-wrong-sample-key")

    with pytest.raises(TurnFailed, match="OPENAI_API_KEY") as failure:
        await office.ask()
    assert "sk-wrong" not in str(failure.value)


async def test_the_fallback_takes_over(office):
    await office.open(
        lambda call: "Spare." if call.model == "spare" else status(500), '[model]\nfallback = "spare"'
    )

    assert (await office.ask()).text == "Spare."
    assert [call.model for call in office.model.calls] == ["gpt-4o-mini"] * 3 + ["spare"]


async def test_another_server_gets_only_its_own_key(office, monkeypatch):
    async with ScriptedModel(lambda call: "Elsewhere.") as other:
        await office.open(config=f'[teams.main.model]\nbase_url = "{other.url}"')
        with pytest.raises(TurnFailed, match="none was sent"):
            await office.ask()

        monkeypatch.setenv("OTHER_KEY", other.key)
        await office.open(config=f'[teams.main.model]\nbase_url = "{other.url}"\napi_key_env = "OTHER_KEY"')
        assert (await office.ask()).text == "Elsewhere."


async def test_a_refused_temperature_is_left_out_from_then_on(office):
    refusal = status(400, "Unsupported value: only the default (1) is supported.", param="temperature")
    await office.open(lambda call: refusal if "temperature" in call.body else "Fine.")
    await office.ask()
    await office.ask()

    assert ["temperature" in call.body for call in office.model.calls] == [True, False, False]


async def test_a_prompt_that_is_too_long_is_cut_down_around_the_request(office):
    await office.open(lambda call: context_too_long() if call.size > 7000 else "It fits.")
    await office.hear("The opening message.", *(f"Message {number}. " + "word " * 80 for number in range(30)))

    assert (await office.ask("The request.")).text == "It fits."
    last = office.model.calls[-1]
    assert len(office.model.calls) > 1
    assert last.request == "The request."
    assert "The opening message." in last.prompt
    assert "Message 29." in last.prompt


async def test_an_unknown_tool_is_answered_with_the_nearest_name(office):
    await office.open(lambda call: call.results[0] if call.results else use("doc agent!", task="x"))

    assert 'Did you mean "doc_agent"?' in (await office.ask()).text


async def test_work_already_done_survives_a_supervisor_that_goes_silent(office):
    await office.open(in_turn(delegate("doc_agent"), "The email was sent.", empty(), empty()))

    assert (
        await office.ask()
    ).text == "The email was sent.\n\n_Stopped early: the model gave no usable reply._"


async def test_a_reply_cut_at_the_output_limit_says_so_outside_its_code(office):
    await office.open(lambda call: truncated("<think>Hm.</think>```python\nprint("))

    assert (await office.ask()).text == (
        "```python\nprint(\n```\n\n_Stopped early: the reply reached the model's output limit._"
    )


async def test_unstorable_text_and_numbers_are_harmless_everywhere(office):
    bad = "a\x00b\ud800c"
    await office.open(
        in_turn(
            delegate("clerk", bad), use("look_up", item=bad, extra=[10**30, float("nan")]), bad * 1000, bad
        ),
        clerk("look_up"),
    )
    await office.hear(bad, speaker=bad)

    assert (await office.ask(bad)).text == "a\ufffdb\ufffdc"


async def test_tokens_are_estimated_when_the_server_reports_none(office):
    office.model.report_usage = False
    await office.open(lambda call: "word " * 100)
    await office.ask()

    [(_, read, written)] = office.host.usage
    assert read == pytest.approx(office.model.calls[0].size / 4, rel=0.3)
    assert written == pytest.approx(125, abs=5)


async def test_images_reach_specialists_until_the_model_refuses_them(office, files):
    def script(call):
        if call.agent == "main":
            return delegate("doc_agent", final=True)
        if call.images and call.model == "blind":
            return status(400, "image_url is only supported by certain models.")
        return f"{len(call.images)} seen, told: {'cannot see' in call.prompt}"

    await files.add("screenshot.png", png(), source="F1")
    await office.open(script)
    assert (await office.ask()).text == "1 seen, told: False"
    assert not office.host.told

    await office.open(model="blind")
    assert (await office.ask()).text == (await office.ask()).text == "0 seen, told: True"
    assert "could not look at this thread's images" in office.host.told["images:unseen"]
    await office.open(config="[model]\nimages = false")
    assert (await office.ask()).text == "0 seen, told: True"
    assert sum(bool(call.images) for call in office.model.calls) == 2
