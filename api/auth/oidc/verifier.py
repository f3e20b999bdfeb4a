"""Checks an access token."""

from contextlib import suppress
from typing import Any

import jwt

from api.auth.oidc.claims import audience_claim, caller_from, shown, texts
from api.auth.oidc.keys import ALGORITHMS, IssuerKeys
from api.settings import OidcSettings
from domain.access import Caller
from domain.errors import UnauthenticatedError

_CLOCK_SKEW_SECONDS = 30
# PyJWT's own messages may quote the token.
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired",
    jwt.ImmatureSignatureError: "The token is not valid yet",
}


class OidcVerifier:
    def __init__(self, settings: OidcSettings) -> None:
        self._settings = settings
        self._keys = IssuerKeys(settings.oidc_issuer, settings.oidc_keys_seconds)
        self._audiences = {audience.strip() for audience in settings.oidc_audience.split(",") if audience.strip()}

    async def caller(self, token: str) -> Caller:
        try:
            claims = await self._claims(token)
        except jwt.MissingRequiredClaimError as error:
            raise UnauthenticatedError(f"The token lacks the claim {error.claim!r}") from None
        except jwt.PyJWTError as error:
            raise UnauthenticatedError(_CAUSES.get(type(error), "The token is not a well-formed JWT")) from None
        if claims["iss"] != self._keys.issuer:
            raise UnauthenticatedError(
                f"The token is from another issuer than CATCHMENT_OIDC_ISSUER: {shown(claims, 'iss')}"
            )
        self._check_audience(claims)
        return caller_from(claims, self._settings)

    def _check_audience(self, claims: dict[str, Any]) -> None:
        claim = audience_claim(claims)
        if claim not in claims:
            raise UnauthenticatedError(f"The token lacks the claim {claim!r}, which must hold CATCHMENT_OIDC_AUDIENCE")
        if self._audiences.isdisjoint(texts(claims[claim])):
            raise UnauthenticatedError(
                f"The token is meant for another audience than CATCHMENT_OIDC_AUDIENCE: {shown(claims, claim)}"
            )

    async def _claims(self, token: str) -> dict[str, Any]:
        """The claims of a token that the issuer signed and that is valid now. Its audience is not checked here."""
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
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "iss"], "verify_aud": False},
                )
        # The usual cause is a token from another realm or for another API, which its claims give away.
        unchecked = jwt.decode(token, options={"verify_signature": False})
        came = f"{shown(unchecked, 'iss')}, and {shown(unchecked, audience_claim(unchecked))}"
        raise UnauthenticatedError(f"The token is not signed with a current key of the issuer: {came}")
