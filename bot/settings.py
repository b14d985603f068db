"""The environment, read in one place."""

from pathlib import Path

import platformdirs
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from graph.environment import Environment


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True)

    slack_bot_token: SecretStr | None = None
    slack_app_token: SecretStr | None = None
    slack_signing_secret: SecretStr | None = None
    slack_api_url: str = "https://slack.com/api/"
    openai_api_key: SecretStr | None = None
    openai_base_url: str | None = None
    tower_model: str | None = None
    database_url: SecretStr | None = None
    tower_data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("threadtower"))
    tower_config: Path | None = None
    tower_host: str = "0.0.0.0"
    tower_port: int = Field(default=3000, ge=0, le=65535)
    tower_log_level: str = "INFO"
    smtp_url: SecretStr | None = None
    smtp_from: str | None = None

    def for_team(self) -> Environment:
        return Environment(
            cache_dir=self.tower_data_dir / "cache",
            model=self.tower_model,
            base_url=self.openai_base_url,
            api_key=reveal(self.openai_api_key),
            smtp_url=reveal(self.smtp_url),
            smtp_from=self.smtp_from,
        )


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
