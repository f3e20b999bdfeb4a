"""Checks an access token."""

from contextlib import suppress
from typing import Any

import jwt

from api.oidc.claims import caller_from
from api.oidc.keys import ALGORITHMS, IssuerKeys
from api.oidc.settings import OidcSettings
from domain.access import Caller
from domain.errors import UnauthenticatedError

_CLOCK_SKEW_SECONDS = 30
# PyJWT's own messages may quote the token.
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired",
    jwt.ImmatureSignatureError: "The token is not valid yet",
    jwt.InvalidAudienceError: "The token is meant for another audience (CATCHMENT_OIDC_AUDIENCE)",
    jwt.InvalidIssuerError: "The token is from another issuer (CATCHMENT_OIDC_ISSUER)",
}


class OidcVerifier:
    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._keys = IssuerKeys(settings.oidc_issuer, settings.oidc_keys_seconds)
        self._audiences = [audience.strip() for audience in settings.oidc_audience.split(",") if audience.strip()]

    async def caller(self, token: str) -> Caller:
        try:
            return caller_from(await self._claims(token), self._settings)
        except jwt.MissingRequiredClaimError as error:
            raise UnauthenticatedError(f"The token lacks the claim {error.claim!r}") from None
        except jwt.PyJWTError as error:
            raise UnauthenticatedError(_CAUSES.get(type(error), "The token is not a well-formed JWT")) from None

    async def _claims(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in ALGORITHMS:
            raise UnauthenticatedError(f"The token must be signed with one of {', '.join(ALGORITHMS)}")
        for key in await self._keys.find(header.get("kid"), header["alg"]):
            # A key without a stated algorithm is on offer for several, and fits only those of its curve.
            with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError):
                return jwt.decode(
                    token,
                    key,
                    algorithms=[key.algorithm_name],
                    audience=self._audiences,
                    issuer=self._keys.issuer,
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "iss", "aud"]},
                )
        raise UnauthenticatedError("The token is not signed with a current key of the issuer")
