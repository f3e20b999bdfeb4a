import re
from typing import Annotated

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from api.oidc.settings import OidcSettings
from api.telemetry.logs import LogLevel
from domain.limits import Limits

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


class Settings(BaseSettings, Limits, OidcSettings):
    """Each comes from the command line, else from its CATCHMENT_ variable, else from here."""

    model_config = SettingsConfigDict(env_prefix="CATCHMENT_", env_ignore_empty=True)

    database: str = Field(default="catchment.db", repr=False)
    admin_token: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = []
    log_level: LogLevel = LogLevel.INFO

    @field_validator("log_level", mode="before")
    @classmethod
    def fold_level(cls, level: str) -> str:
        return level.lower()

    @field_validator("cors_origins", mode="before")
    @classmethod
    def split_origins(cls, origins: str | list[str]) -> list[str]:
        listed = origins if isinstance(origins, str) else ",".join(origins)
        found = [origin.rstrip("/").lower() for origin in listed.replace(",", " ").split()]
        if wrong := next((origin for origin in found if not _ORIGIN.fullmatch(origin)), None):
            raise ValueError(f"{wrong!r} is no origin such as https://app.example.com")
        return found
