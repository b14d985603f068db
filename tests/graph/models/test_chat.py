import pytest

from bot.setup.model_checks import check_model
from graph.config.loading import parse_config
from graph.config.roster import build_roster
from graph.config.schema import Config, ModelConfig
from graph.environment import Environment
from graph.errors import SetupError, TurnFailed
from graph.models.chat import Models
from graph.models.prompt import Prompt
from tests.support.model import PROFILES, ScriptedModel, use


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


def test_a_servers_options_go_to_no_other_server():
    team = build_roster(
        parse_config("""
        [model]
        base_url = "http://127.0.0.1:1/v1"
        api = "responses"
        extra_body = { own = true }
        headers_env = { X-Gate = "GATE" }
        price = { input = 1, output = 2 }
        fallback = { name = "far", base_url = "http://127.0.0.1:2/v1" }
        [agents.code_agent]
        model = { name = "near", fallback = "nearer" }
        [agents.data_agent]
        model = { name = "claude", provider = "anthropic" }
        """)
    )["main"]
    near, native, same = (member.model for member in team.members[:3])

    def options(model):
        return model.api, model.extra_body, model.headers_env

    assert (
        options(near) == options(near.at(near.fallback)) == ("responses", {"own": True}, {"X-Gate": "GATE"})
    )
    assert options(native) == options(same.at(same.fallback)) == (None, {}, {})
    assert (native.base_url, native.price, near.price, same.price.output) == (None, None, None, 2)
    assert len({near, native, same, team.model}) == 3


async def test_a_native_client_says_what_it_lacks(monkeypatch, tmp_path):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    async with Models(Environment(tmp_path, api_key="sk-sample-key")) as models:
        for provider, fix in [
            ("anthropic", "Set ANTHROPIC_API_KEY"),
            ("cohere", "langchain-cohere"),
            ("x", "anthropic"),
        ]:
            with pytest.raises(SetupError, match=fix):
                models.get(ModelConfig(name="some", provider=provider))


@pytest.mark.parametrize(
    ("variable", "advice"), [("OTHER_KEY", r"check OTHER_KEY\.$"), (None, "none was sent.*api_key_env")]
)
async def test_a_refused_key_is_traced_to_its_source(monkeypatch, tmp_path, variable, advice):
    monkeypatch.setenv("OTHER_KEY", "sk-another-key")
    async with ScriptedModel() as server, Models(Environment(tmp_path, api_key=server.key)) as models:
        model = models.get(ModelConfig(base_url=server.url, api_key_env=variable))
        with pytest.raises(TurnFailed, match=advice):
            await model.call(Prompt("Be brief.", [], "Hello."))


async def test_doctor_replays_a_real_reply_and_warns_of_a_shutdown(tmp_path):
    def script(call):
        return "Sunny." if call.results else use(call.tools[0], city="Paris")

    async with ScriptedModel(script, profile=PROFILES["deepseek"]) as server:
        server.models = [{"id": "ending", "shutdown_date": "2027-03-01"}, {"id": "lasting"}]
        environment = Environment(tmp_path, base_url=server.url, api_key=server.key)
        names = ("ending", "lasting", "gpt-4o-mini")
        ending, lasting, known = [await check_model(ModelConfig(name=name), environment) for name in names]

    assert "shuts it down on 2027-03-01" in ending
    assert "shuts it down on 2027-01-14" in known
    assert lasting.endswith("takes their results")
    assert (server.calls[1].messages[2]["reasoning_content"], server.objections) == ("Musing 1.", [])
