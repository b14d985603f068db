import re
from pathlib import Path

import pytest

from bot.runtime.settings import Settings, check_for_serving, load_settings, reveal
from graph.errors import SetupError
from graph.text.secrets import redact
from tests.support.settings import environ as environ

SERVING = {"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_APP_TOKEN": "xapp-1", "OPENAI_API_KEY": "sk-1"}


def test_the_env_file_fills_the_environment_but_overrides_nothing(environ):
    Path(".env").write_bytes(
        b"\xef\xbb\xbfTOWER_PORT=1\r\n\r\n# note\r\n"
        b"export TOWER_MODEL='small'\r\nSHOP_URL=a${HOME}b\r\nSMTP_URL="
    )
    environ.update(TOWER_PORT="2", TOWER_MODEL="")

    settings = load_settings()

    assert (settings.tower_port, settings.tower_model, settings.smtp_url) == (2, "small", None)
    assert environ["SHOP_URL"] == "a${HOME}b"


def test_values_are_tidied(environ):
    environ.update(SLACK_BOT_TOKEN=" xoxb-1\n", TOWER_DATA_DIR="~/tower", TOWER_LOG_LEVEL="debug")

    settings = load_settings()

    assert reveal(settings.slack_bot_token) == "xoxb-1"
    assert settings.tower_data_dir == Path.home() / "tower"
    assert settings.tower_log_level == "DEBUG"


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"A=1\n\n\nxoxb-hunter2\n", "Line 4 of .env"),
        (b"A='hunter2\n", "Line 1 of .env"),
        (b"A=1\nB: hunter2\n", "Line 2 of .env"),
        ("A=hunter2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_env_file_is_reported_without_quoting_it(environ, content, problem):
    Path(".env").write_bytes(content)

    with pytest.raises(SetupError, match=problem) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"SLACK_BOT_TOKEN": "xapp-hunter2", "SLACK_APP_TOKEN": "xoxb-hunter2"}, "are swapped"),
        ({"SLACK_BOT_TOKEN": "xoxp-hunter2"}, "SLACK_BOT_TOKEN must start with xoxb-"),
        ({"SLACK_APP_TOKEN": "hunter2"}, "SLACK_APP_TOKEN must start with xapp-"),
        ({"OPENAI_API_KEY": "sk-hunter2…"}, "OPENAI_API_KEY holds"),
        ({"SLACK_API_URL": "http://127.0.0.1/api"}, "SLACK_API_URL must end with a slash"),
        ({"SLACK_API_URL": "127.0.0.1/api/"}, "SLACK_API_URL is not a web address"),
        ({"OPENAI_BASE_URL": "localhost:11434"}, "OPENAI_BASE_URL is not a web address"),
        ({"OPENAI_BASE_URL": "http://localhost/v1/chat/completions"}, "remove /chat/completions"),
        ({"SMTP_URL": "smtp://me:hunter2@localhost"}, "SMTP_FROM is not"),
        ({"SMTP_URL": "smtp://me:hunter2/x@localhost", "SMTP_FROM": "a@example.com"}, "percent-encoded"),
        ({"SMTP_URL": "smtp://localhost", "SMTP_FROM": "tower"}, "SMTP_FROM is not an email address"),
        ({"TOWER_PORT": "http"}, "TOWER_PORT is not valid: use a number"),
        ({"TOWER_PORT": "70000"}, "TOWER_PORT is not valid: use a number"),
        ({"TOWER_LOG_LEVEL": "loud"}, "TOWER_LOG_LEVEL is not valid: use one of DEBUG"),
    ],
)
def test_a_bad_value_gets_one_line_that_names_it(environ, values, problem):
    environ.update(values)

    with pytest.raises(SetupError, match=problem) as caught:
        load_settings()
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_every_secret_is_concealed(environ):
    environ.update(
        SLACK_BOT_TOKEN="xoxb-first-one",
        SLACK_APP_TOKEN="xapp-second-one",
        SLACK_SIGNING_SECRET="third-one",
        OPENAI_API_KEY="fourth-one",
        DATABASE_URL="postgresql://me:fifth%20one@localhost/x",
        LANGSMITH_API_KEY="sixth-one",
    )
    load_settings()

    text = "xoxb-first-one xapp-second-one third-one fourth-one fifth one sixth-one"
    assert redact(text) == " ".join(["[hidden]"] * 6)


@pytest.mark.parametrize(
    ("missing", "substitute"),
    [
        ("SLACK_BOT_TOKEN", {"SLACK_BOT_TOKEN": "xoxb-2"}),
        ("SLACK_APP_TOKEN", {"SLACK_SIGNING_SECRET": "abc"}),
        ("OPENAI_API_KEY", {"OPENAI_BASE_URL": "http://localhost/v1"}),
    ],
)
def test_serving_needs_a_token_a_transport_and_a_model(environ, missing, substitute):
    environ.update({**SERVING, missing: ""})
    with pytest.raises(SetupError, match=missing):
        check_for_serving(load_settings())

    environ.update(substitute)
    check_for_serving(load_settings())


def test_a_model_server_named_in_the_config_is_enough_to_serve(environ):
    environ.update({**SERVING, "OPENAI_API_KEY": ""})
    Path("tower.toml").write_text('[model]\nbase_url = "http://localhost/v1"')

    check_for_serving(load_settings())


def test_every_variable_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "reference" / "commands.md").read_text()
    documented = set(re.findall(r"^\| `([A-Z_]+)` \|", page, re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_values_that_compose_passes_raw_are_read_as_the_file_would_be(environ):
    bundled, own = "postgresql://threadtower@postgres/threadtower", "postgresql://me:pa$word@db/tower"
    environ.update(
        TOWER_RAW_ENV="1",
        TOWER_DEFAULT_DATABASE_URL=bundled,
        SMTP_FROM='"Tower <tower@example.com>"',
        TOWER_MODEL="small  # cheaper",
        DATABASE_URL=f"'{own}'",
    )
    settings = load_settings()
    assert (settings.smtp_from, settings.tower_model) == ("Tower <tower@example.com>", "small")
    assert settings.database_url.get_secret_value() == own

    del environ["DATABASE_URL"]
    assert load_settings().database_url.get_secret_value() == bundled
