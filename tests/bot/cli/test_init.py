import re
import stat
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from pydantic import SecretStr
from typer.testing import CliRunner

from bot.cli.app import app
from bot.runtime.settings import check_for_serving, for_accounts, load_settings, reveal
from graph.config.loading import load_config
from graph.errors import SetupError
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


def test_it_makes_the_key_for_personal_accounts_and_what_they_lack_is_named(environ):
    init("xoxb-1", "xapp-1", "", "key", "")
    settings = load_settings().model_copy(update={"tower_public_url": "https://tower.example.com/"})

    url, [key] = for_accounts(settings, "tickets")
    assert (url, bool(Fernet(key))) == ("https://tower.example.com", True)
    for change, fix in [
        ({"tower_public_url": None}, "needs TOWER_PUBLIC_URL"),
        ({"tower_public_url": "http://tower.example.com"}, "must start with https"),
        ({"tower_secret_key": None}, "openssl rand"),
        ({"tower_secret_key": SecretStr(f"{key},short")}, "openssl rand"),
    ]:
        with pytest.raises(SetupError, match=fix):
            for_accounts(settings.model_copy(update=change), "tickets")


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


def test_links_are_read_if_that_is_wanted(environ):
    init("xoxb-1", "xapp-1", "", "sk-1", "", "y")

    assert load_config(Path("tower.toml")).web.hosts == ("*",)


def test_an_empty_answer_is_written_as_a_comment(environ):
    init("xoxb-1", "xapp-1", "", "sk-1", "")

    lines = Path(".env").read_text().splitlines()
    empty = [line for line in lines if re.fullmatch(r"[^=]*=", line)]
    assert empty == ["# OPENAI_BASE_URL=", "# TOWER_MODEL=", "# TOWER_PUBLIC_URL="]
