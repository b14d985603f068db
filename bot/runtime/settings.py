"""The environment, read in one place."""

import base64
import io
import os
import re
import secrets
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import platformdirs
from dotenv.parser import parse_stream
from pydantic import AliasChoices, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from graph.config.loading import load_config
from graph.config.roster import needs_a_model
from graph.config.schema import Config
from graph.environment import Environment, OAuthClient
from graph.errors import SetupError
from graph.text.secrets import conceal, conceal_password

_LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_SMTP_SCHEMES = ("smtp", "smtp+starttls", "smtps")
_SECRET_NAME = re.compile(r"(_TOKEN|_KEY|_SECRET|PASSWORD)$")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True, str_strip_whitespace=True)

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None
    tower_model: str | None = None
    # compose.yaml sets the second name, which leaves DATABASE_URL to the operator.
    database_url: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("database_url", "tower_default_database_url")
    )
    tower_data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("threadtower"))
    tower_config: Path | None = None
    tower_host: str = "0.0.0.0"
    tower_port: int = Field(default=3000, ge=0, le=65535)
    tower_log_level: str = "INFO"
    tower_public_url: str | None = None
    tower_secret_key: SecretStr | None = None
    smtp_url: SecretStr | None = None
    smtp_from: str | None = None
    smtp_oauth_token_url: str | None = None
    smtp_oauth_client_id: str | None = None
    smtp_oauth_client_secret: SecretStr | None = None
    smtp_oauth_scope: str = "https://outlook.office365.com/.default"

    @field_validator("tower_data_dir", "tower_config")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        """No shell has seen a `~` that comes from `.env`."""
        return Path(os.path.expanduser(path)) if path else None  # noqa: PTH111 (Path's raises on ~unknown)

    @field_validator("tower_log_level")
    @classmethod
    def _known_level(cls, level: str) -> str:
        if level.upper() not in _LOG_LEVELS:
            raise ValueError(f"use one of {', '.join(_LOG_LEVELS)}")
        return level.upper()

    def for_team(self) -> Environment:
        return Environment(
            cache_dir=self.tower_data_dir / "cache",
            model=self.tower_model,
            base_url=self.openai_base_url,
            api_key=reveal(self.openai_api_key),
            smtp_url=reveal(self.smtp_url),
            smtp_from=self.smtp_from,
            smtp_oauth=self.smtp_oauth(),
        )

    def smtp_oauth(self) -> OAuthClient | None:
        url, client_id = self.smtp_oauth_token_url, self.smtp_oauth_client_id
        secret = reveal(self.smtp_oauth_client_secret)
        if not (url or client_id or secret):
            return None
        if not (url and client_id and secret and _split(url, ("https", "http"))):
            raise SetupError(
                "Signing in to the mail server with OAuth needs SMTP_OAUTH_CLIENT_ID, "
                "SMTP_OAUTH_CLIENT_SECRET and a web address in SMTP_OAUTH_TOKEN_URL: set all three, or none."
            )
        return OAuthClient(url, client_id, secret, self.smtp_oauth_scope)


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def load_settings() -> Settings:
    """Read the environment and `./.env`, and refuse values that cannot work."""
    if os.environ.pop("TOWER_RAW_ENV", None):
        _unquote_environment()
    _load_env_file(Path(".env"))
    for name, value in os.environ.items():
        if name.endswith("PASSWORD"):
            conceal_password(value.strip())
        elif _SECRET_NAME.search(name) or "://" in value:
            conceal(value.strip())
    try:
        settings = Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0]).upper()
        fix = problem["msg"].removeprefix("Value error, ")
        if name == "TOWER_PORT":
            fix = "use a number up to 65535, such as 3000"
        raise SetupError(f"{name} is not valid: {fix}.") from None
    check_values(settings)
    return settings


def check_values(settings: Settings) -> None:
    """Refuse what is set but cannot work."""
    _check_tokens(settings)
    _check_urls(settings)
    _check_mail(settings)


def check_for_serving(settings: Settings) -> None:
    """Refuse settings that lack something which the bot needs in a real workspace."""
    check_bot_token_is_set(settings)
    check_transport_is_set(settings)
    if settings.openai_api_key or settings.openai_base_url:
        return
    # The config may name another server or key. The team checks those as it is built.
    if lacks_a_model(settings, load_config(settings.tower_config)):
        raise SetupError(
            "OPENAI_API_KEY is not set: set it, or set OPENAI_BASE_URL to a server that needs no key."
        )


def lacks_a_model(settings: Settings, config: Config) -> bool:
    """Whether the team needs a model, and neither the environment nor the config says where one is."""
    model = config.model
    in_config = model.base_url or model.api_key_env or model.provider
    return not (settings.openai_api_key or settings.openai_base_url or in_config) and needs_a_model(config)


def new_secret_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


def for_accounts(settings: Settings, server: str) -> tuple[str, list[str]]:
    """The public address and the Fernet keys, which a server with `auth = "person"` cannot do without."""
    need, url = f'[mcp.{server}] has auth = "person", so it needs', settings.tower_public_url or ""
    parts = _split(url, ("https", "http"))
    if not parts or re.search(r"[?#@{}\s]", url):
        raise SetupError(
            f"{need} TOWER_PUBLIC_URL: set it to where browsers reach TOWER_PORT, "
            "like https://tower.example.com."
        )
    if parts.scheme == "http" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise SetupError(
            "TOWER_PUBLIC_URL must start with https://: put a proxy that ends TLS before TOWER_PORT."
        )
    keys = (reveal(settings.tower_secret_key) or "").replace(",", " ").split()
    for key in keys:
        conceal(key)
    if not keys or not all(re.fullmatch(r"[\w+/-]{43}=", key, re.ASCII) for key in keys):
        raise SetupError(
            f"{need} TOWER_SECRET_KEY: set it to 32 random bytes in base64, as `openssl rand -base64 32` "
            "prints them. Separate several keys with commas."
        )
    return url.rstrip("/"), keys


def check_bot_token_is_set(settings: Settings) -> None:
    if not settings.slack_bot_token:
        raise SetupError(
            "SLACK_BOT_TOKEN is not set: run `threadtower init`, or try `threadtower playground` first."
        )


def check_transport_is_set(settings: Settings) -> None:
    if not settings.slack_app_token and not settings.slack_signing_secret:
        raise SetupError(
            "Neither SLACK_APP_TOKEN nor SLACK_SIGNING_SECRET is set: "
            "set the first for Socket Mode, or the second for HTTP mode."
        )


def _check_tokens(settings: Settings) -> None:
    bot, app = reveal(settings.slack_bot_token), reveal(settings.slack_app_token)
    if bot and app and bot.startswith("xapp-") and app.startswith("xoxb-"):
        raise SetupError("SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped: the bot token starts with xoxb-.")
    if bot and not bot.startswith("xoxb-"):
        raise SetupError(
            "SLACK_BOT_TOKEN must start with xoxb-: copy the Bot User OAuth Token from OAuth & Permissions."
        )
    if app and not app.startswith("xapp-"):
        raise SetupError(
            "SLACK_APP_TOKEN must start with xapp-: generate one under Basic Information, App-Level Tokens."
        )
    # These go into HTTP headers, where a stray character fails with an error that quotes the secret.
    for name in ("slack_bot_token", "slack_app_token", "slack_signing_secret", "openai_api_key"):
        if not re.fullmatch(r"[!-~]*", reveal(getattr(settings, name)) or ""):
            raise SetupError(f"{name.upper()} holds a space or a character that is not ASCII: copy it again.")


def _load_env_file(path: Path) -> None:
    """Add to the environment, which keeps what it has. Values are literal, since a password may hold `$`."""
    # Some people name their virtual environment `.env`.
    if not path.exists() or path.is_dir():
        return
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except UnicodeError:
        raise SetupError(".env is not UTF-8 text: save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f".env cannot be read ({error.strerror}): make it readable by this user.") from None
    for line in lines:
        text = line.original.string
        if line.error or "\0" in text or (line.key and (line.value is None or "=" in line.key)):
            # The parser counts from the blank lines before an entry.
            number = line.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise SetupError(f"Line {number} of .env cannot be read: write NAME=value, and close any quotes.")
    for name, value in {line.key: line.value for line in lines}.items():
        if name and value and not os.environ.get(name):
            os.environ[name] = value


def _unquote_environment() -> None:
    """Compose passes on the values of `.env` as they are written, with their quotes and comments."""
    for name, value in os.environ.items():
        line = next(parse_stream(io.StringIO(f"_={value}")))
        # Compose has read the password for its own Postgres, and both must agree.
        if name != "PGPASSWORD" and line.value is not None:
            os.environ[name] = line.value


def _check_urls(settings: Settings) -> None:
    if not _split(settings.slack_api_url, ("http", "https")):
        raise SetupError("SLACK_API_URL is not a web address: write it like https://slack.com/api/.")
    if not settings.slack_api_url.endswith("/"):
        raise SetupError("SLACK_API_URL must end with a slash: write it like https://slack.com/api/.")
    if settings.openai_base_url:
        url = _split(settings.openai_base_url, ("http", "https"))
        if not url:
            raise SetupError("OPENAI_BASE_URL is not a web address: write it like http://localhost:11434/v1.")
        if url.path.rstrip("/").endswith("/chat/completions"):
            raise SetupError("OPENAI_BASE_URL goes too far: remove /chat/completions from its end.")


def _check_mail(settings: Settings) -> None:
    url = reveal(settings.smtp_url)
    if not url:
        return
    if not _split(url, _SMTP_SCHEMES):
        raise SetupError(
            "SMTP_URL is not valid: write smtp://, smtp+starttls:// or smtps://, "
            "then USER:PASSWORD@HOST:PORT, with any /, ? or # in the password percent-encoded."
        )
    settings.smtp_oauth()
    if not settings.smtp_from:
        raise SetupError(
            "SMTP_URL is set but SMTP_FROM is not: set it to the sender, like tower@example.com."
        )
    if not re.fullmatch(r"[^\s@<>]+@[^\s@<>]+|[^\r\n<>]*<[^\s@<>]+@[^\s@<>]+>", settings.smtp_from):
        raise SetupError("SMTP_FROM is not an email address: write it like tower@example.com.")


def _split(url: str, schemes: tuple[str, ...]) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in schemes and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
