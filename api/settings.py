import json
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, PositiveFloat, SecretStr, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from api.telemetry.logs import LogLevel
from domain.access import Role
from domain.limits import Limits

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?")


class OidcSettings(BaseModel):
    oidc_issuer: str = ""
    oidc_audience: str = Field(default="", validate_default=True)
    oidc_roles: Annotated[dict[str, Role], NoDecode] = Field(default={}, validate_default=True)
    oidc_roles_claim: str = "roles"
    oidc_groups_claim: str = "groups"
    oidc_name_claim: str = ""
    oidc_keys_seconds: PositiveFloat = 300

    @field_validator("oidc_issuer")
    @classmethod
    def check_issuer(cls, issuer: str) -> str:
        if issuer and not is_protected(issuer):
            raise _problem("It must be an https:// URL; http:// will do only for localhost")
        if "/.well-known/" in issuer:
            raise _problem("Give the issuer as its tokens name it, without /.well-known/…")
        return issuer

    @field_validator("oidc_audience", "oidc_roles")
    @classmethod
    def check_given_with_issuer(cls, value: Any, info: ValidationInfo) -> Any:
        # An issuer that is absent here has been refused already.
        issuer = info.data.get("oidc_issuer")
        if issuer and not value:
            raise _problem("It is required when CATCHMENT_OIDC_ISSUER is set")
        if issuer == "" and value:
            raise _problem("It has no effect without CATCHMENT_OIDC_ISSUER")
        return value

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def read_roles(cls, roles: object) -> object:
        if not isinstance(roles, str):
            return roles
        try:
            if roles.lstrip().startswith("{"):
                pairs = list(json.loads(roles).items())
            else:
                pairs = [pair.rsplit("=", 1) for pair in roles.split(",") if pair.strip()]
            mapped = {value.strip(): Role(str(role).strip().upper()) for value, role in pairs}
        except ValueError:
            names = ", ".join(role.name for role in Role)
            raise _problem(f"Write it as VALUE=ROLE,VALUE=ROLE, where each ROLE is one of {names}") from None
        if len(mapped) < len(pairs) or "" in mapped:
            raise _problem("Each VALUE must be given once, and not be empty")
        return mapped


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


def is_protected(url: str) -> bool:
    """Whoever could change the keys on their way here could sign in as anyone."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    if parts.scheme == "http":
        return parts.hostname in ("localhost", "127.0.0.1", "::1")
    return parts.scheme == "https" and bool(parts.hostname)


def _problem(message: str) -> PydanticCustomError:
    return PydanticCustomError("setting", "{message}", {"message": message})
