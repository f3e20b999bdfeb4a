"""The issuer's signing keys, found by discovery and kept fresh."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Any

import httpx
import msgspec
from jwt import PyJWK, PyJWTError

from api.settings import is_protected
from domain.errors import UnavailableError

# With a shared-secret algorithm, the public key would serve to sign.
_ALGORITHMS_BY_KEY_TYPE = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC": ("ES256", "ES384", "ES512"),
    "OKP": ("EdDSA",),
}
ALGORITHMS = [algorithm for each in _ALGORITHMS_BY_KEY_TYPE.values() for algorithm in each]

_FETCH_SECONDS = 4
_RETRY_SECONDS = 10
# For how long overdue keys are still trusted while the issuer is down.
_GRACE_SECONDS = 3600

logger = logging.getLogger("catchment")


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class IssuerKeys:
    def __init__(self, issuer: str, fresh_seconds: float) -> None:
        # As the issuer itself spells it, once it has answered.
        self.issuer = issuer
        self._fresh_seconds = fresh_seconds
        self._keys: list[PyJWK] = []
        self._trusted_until = self._next_fetch = self._next_search = -math.inf
        self._down = False
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None, algorithm: str) -> list[PyJWK]:
        """The keys that may have signed a token with this header."""
        now = time.monotonic()
        if now >= self._next_fetch:
            self._start_fetching()
            # While the issuer is down, people with a known key do not wait for each new attempt.
            if not self._down:
                await self._fetched()
        elif not self._matching(key_id, algorithm) and not self._down and now >= self._next_search:
            # The key may be new, so fetch again. Anyone can make up key ids, so this is rate-limited.
            self._next_search = now + _RETRY_SECONDS
            self._start_fetching()
        if not self._matching(key_id, algorithm):
            await self._fetched()
        keys = self._matching(key_id, algorithm)
        if not keys and self._down:
            raise UnavailableError("The keys of the sign-in issuer cannot be fetched. The server's log has the cause")
        return keys

    def _matching(self, key_id: str | None, algorithm: str) -> list[PyJWK]:
        trusted = self._keys if time.monotonic() < self._trusted_until else []
        return [key for key in trusted if key.algorithm_name == algorithm and key_id in (None, key.key_id)]

    def _start_fetching(self) -> None:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())

    async def _fetched(self) -> None:
        if self._fetching:
            # Others wait for it too, so a request that is cancelled must leave it running.
            await asyncio.shield(self._fetching)

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                self.issuer, self._keys = await self._fetch()
        except (httpx.HTTPError, httpx.InvalidURL, msgspec.ValidationError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            logger.warning("The keys of %s cannot be fetched: %s", self.issuer, cause)
            self._down = True
            self._next_fetch = time.monotonic() + min(_RETRY_SECONDS, self._fresh_seconds)
        else:
            self._down = False
            self._next_fetch = time.monotonic() + self._fresh_seconds
            self._trusted_until = self._next_fetch + _GRACE_SECONDS

    async def _fetch(self) -> tuple[str, list[PyJWK]]:
        base = self.issuer.rstrip("/")
        # Making a client reads the certificate store from disk.
        async with await asyncio.to_thread(httpx.AsyncClient) as http:
            answer = await http.get(f"{base}/.well-known/openid-configuration")
            discovery = msgspec.convert(answer.raise_for_status().json(), _Discovery)
            if discovery.issuer.rstrip("/") != base:
                raise ValueError(f"it calls itself {discovery.issuer}, which CATCHMENT_OIDC_ISSUER must match")
            if not is_protected(discovery.jwks_uri):
                raise ValueError("its jwks_uri is not an https:// URL")
            answer = await http.get(discovery.jwks_uri)
            published = msgspec.convert(answer.raise_for_status().json(), _KeySet)
        return discovery.issuer, [key for each in published.keys for key in _signing_keys(each)]


def _signing_keys(published: dict[str, Any]) -> list[PyJWK]:
    """One for each algorithm that the key may be used with: not every issuer names one."""
    keys = []
    for algorithm in _ALGORITHMS_BY_KEY_TYPE.get(str(published.get("kty")), ()):
        if published.get("use", "sig") == "sig" and published.get("alg", algorithm) == algorithm:
            with suppress(PyJWTError):
                keys.append(PyJWK(published, algorithm))
    return keys
