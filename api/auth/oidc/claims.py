"""What a token's claims say: who its bearer is, and who it is meant for."""

from typing import Any

from api.settings import OidcSettings
from domain.access import Caller
from domain.errors import ForbiddenError, UnauthenticatedError
from domain.text import storable

_NAME_CLAIMS = ("email", "preferred_username", "upn", "sub")
# Only these list their values in one string. Elsewhere, "former admin" is one group's name.
_SPACED_CLAIMS = ("scope", "scp")
_MOST_SHOWN, _LONGEST_SHOWN = 5, 200


def caller_from(claims: dict[str, Any], settings: OidcSettings) -> Caller:
    claim, mapped = settings.oidc_roles_claim, settings.oidc_roles
    roles = {mapped[value] for value in _values(claims, claim) if value in mapped}
    if not roles:
        raise ForbiddenError(f"Nothing in the token's claim {claim!r} is mapped to a role (CATCHMENT_OIDC_ROLES)")
    groups = [*_values(claims, settings.oidc_groups_claim), *_values(claims, claim)]
    name = _name(claims, settings.oidc_name_claim)
    # An issuer that takes an address on trust may also take a user name that is someone else's address.
    is_doubtful = claims.get("email_verified") is False and "@" in name and not settings.oidc_name_claim
    return Caller.person(name, _name(claims, "sub") if is_doubtful else name, roles, list(map(storable, groups)))


def audience_claim(claims: dict[str, Any]) -> str:
    """Cognito's access tokens, which `token_use` marks, name only their client. An `aud` always decides."""
    return "client_id" if "aud" not in claims and claims.get("token_use") == "access" else "aud"


def texts(value: object) -> list[str]:
    """The values of a claim that is one text or a list of texts. Any other shape has none."""
    values: list[Any] = value if isinstance(value, list) else [value]
    return values if all(isinstance(each, str) for each in values) else []


def shown(claims: dict[str, Any], claim: str) -> str:
    """A claim for a refusal and the log. Anyone can write it, so it is cut short and made printable."""
    values = texts(claims.get(claim))
    if not values:
        return f"its {claim} holds no text"
    listed = ", ".join(map(_quoted, values[:_MOST_SHOWN]))
    return f"its {claim} is {listed}{', …' if len(values) > _MOST_SHOWN else ''}"


def _quoted(text: str) -> str:
    printable = "".join(each if each.isprintable() else "\ufffd" for each in text[:_LONGEST_SHOWN])
    return f"“{printable}{'…' if len(text) > _LONGEST_SHOWN else ''}”"


def _name(claims: dict[str, Any], chosen: str) -> str:
    # An address that is not verified could be anyone's.
    usual = [claim for claim in _NAME_CLAIMS if claim != "email" or claims.get("email_verified") is not False]
    for claim in [chosen, "sub"] if chosen else usual:
        if isinstance(name := _find(claims, claim), str) and name.strip():
            return storable(name)
    raise UnauthenticatedError("The token names nobody: it lacks the claim 'sub'")


def _values(claims: dict[str, Any], claim: str) -> list[str]:
    found = _find(claims, claim)
    if isinstance(found, str):
        return found.split() if claim in _SPACED_CLAIMS else [found]
    return [value for value in found if isinstance(value, str)] if isinstance(found, list | dict) else []


def _find(claims: object, path: str) -> object:
    """A dot leads into an object, unless it is part of a name, as in https://example.com/roles."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inside = (_find(value, path[len(name) + 1 :]) for name, value in claims.items() if path.startswith(f"{name}."))
    return next((found for found in inside if found is not None), None)
