import re
import stat
from pathlib import Path

from typer.testing import CliRunner

from bot.cli.app import app
from bot.runtime.settings import check_for_serving, load_settings, reveal
from graph.config.loading import load_config
from tests.support.settings import environ as environ


def init(*answers):
    return CliRunner().invoke(app, ["init"], input="".join(f"{answer}\n" for answer in answers))


def test_it_writes_a_private_env_file_that_is_enough_to_serve(environ):
    key = "sk-#it's\"\\n${HOME}"

    assert init(" xoxb-1 ", "xapp-1", "", key, "").exit_code == 0

    settings = load_settings()
    check_for_serving(settings)
    assert (reveal(settings.slack_bot_token), reveal(settings.openai_api_key)) == ("xoxb-1", key)
    assert stat.S_IMODE(Path(".env").stat().st_mode) == 0o600


def test_a_wrong_token_is_asked_for_again_and_http_mode_needs_the_signing_secret(environ):
    result = init("xapp-1", "xoxb-1", "", "signing", "http://localhost:8080/v1", "", "small")

    assert "must start with xoxb-" in result.stderr
    settings = load_settings()
    check_for_serving(settings)
    assert (reveal(settings.slack_signing_secret), settings.tower_model) == ("signing", "small")


def test_it_overwrites_nothing(environ):
    Path(".env").write_text("MINE=1")
    Path("tower.toml").symlink_to("elsewhere.toml")

    assert init().stdout.count("exists already") == 2
    assert Path(".env").read_text() == "MINE=1"
    assert not Path("elsewhere.toml").exists()


def test_giving_up_halfway_writes_nothing(environ):
    assert init("xoxb-1").exit_code == 1
    assert list(Path().iterdir()) == []


def test_the_config_is_the_default_and_its_examples_are_valid(environ):
    init(*[""] * 6)
    path = Path("tower.toml")
    assert load_config(path) == load_config(None)

    path.write_text(re.sub(r"(?m)^# ", "", path.read_text()))
    environ.update(TICKETS_TOKEN="token", SHOP_DATABASE_URL="postgresql:///shop")
    assert load_config(path).approvals["execute_sql"].quorum == 2


def test_an_empty_answer_is_written_as_a_comment(environ):
    init("xoxb-1", "xapp-1", "", "sk-1", "")

    lines = Path(".env").read_text().splitlines()
    assert [line for line in lines if line.endswith("=")] == ["# OPENAI_BASE_URL=", "# TOWER_MODEL="]
