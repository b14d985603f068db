import re

import pytest

from graph.config.roster import build_roster
from graph.config.schema import Config, ModelConfig
from graph.environment import Environment
from graph.errors import TurnFailed
from graph.models.chat import Models
from graph.models.prompt import Prompt
from tests.support.model import ScriptedModel, delegate, together


async def test_an_empty_base_url_counts_as_unset(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", "")
    async with Models(Environment(tmp_path, api_key="sk-sample-key")) as models:
        # Only resolved, never called.
        assert models.get(ModelConfig()).chat.root_async_client.base_url == "https://api.openai.com/v1/"


async def test_openai_is_asked_for_a_current_model_over_responses_and_told_to_store_nothing(tmp_path):
    environment = Environment(tmp_path, api_key="sk-sample-key")
    async with Models(environment) as models:
        chat = models.get(build_roster(Config(), environment)["main"].model).chat
    assert (chat.model_name, chat.use_responses_api, chat.store) == ("gpt-6-luna", True, False)


def test_with_a_base_url_and_no_name_the_released_name_is_kept_with_a_warning(tmp_path, caplog):
    environment = Environment(tmp_path, base_url="http://127.0.0.1:1/v1")
    assert build_roster(Config(), environment)["main"].model.name == "gpt-4o-mini"
    assert "Set TOWER_MODEL" in caplog.text
    assert build_roster(Config(model="own"), environment)["main"].model.name == "own"


async def test_call_ids_are_sent_as_nine_letters_or_digits(office):
    both = together(delegate("code_agent"), delegate("doc_agent"))
    await office.open(lambda call: "Done." if call.task or call.results else both)
    await office.ask()

    ids = [m["tool_call_id"] for m in office.model.calls[-1].messages if m["role"] == "tool"]
    assert len(set(ids)) == 2
    assert all(re.fullmatch("[a-zA-Z0-9]{9}", call_id) for call_id in ids)


@pytest.mark.parametrize(
    ("variable", "advice"), [("OTHER_KEY", r"check OTHER_KEY\.$"), (None, "none was sent.*api_key_env")]
)
async def test_a_refused_key_is_traced_to_its_source(monkeypatch, tmp_path, variable, advice):
    monkeypatch.setenv("OTHER_KEY", "sk-another-key")
    async with ScriptedModel() as server, Models(Environment(tmp_path, api_key=server.key)) as models:
        model = models.get(ModelConfig(base_url=server.url, api_key_env=variable))
        with pytest.raises(TurnFailed, match=advice):
            await model.call(Prompt("Be brief.", [], "Hello."))
