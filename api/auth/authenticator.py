import hmac
from functools import partial

from strawberry.dataloader import DataLoader

from api.auth.oidc.verifier import OidcVerifier
from api.settings import Settings
from api.telemetry.logs import note
from domain.access import Caller, Role
from domain.errors import UnauthenticatedError
from persistence.database import Database, Transaction
from persistence.tokens import create_token, digest, find_callers, list_tokens

FIRST_ADMIN = "admin"


class Authenticator:
    def __init__(self, database: Database, settings: Settings) -> None:
        # Requests that arrive together share a lookup. None is remembered, so a revocation holds at once.
        self._stored = DataLoader[str, Caller | None](
            lambda sent: database.read_once(partial(find_callers, sent=sent)), cache=False
        )
        supplied = settings.admin_token
        self._admin_digest = digest(supplied.get_secret_value().strip()) if supplied else None
        self._oidc = OidcVerifier(settings) if settings.oidc_issuer else None

    async def caller(self, authorization: str) -> Caller:
        """Who sent this Authorization header. Nothing is cached."""
        scheme, _, token = authorization.partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token or not token.isprintable():
            raise UnauthenticatedError("Send a token in the header Authorization: Bearer TOKEN")
        caller = await self._bearer(token)
        note(caller=caller.name)
        return caller

    async def _bearer(self, token: str) -> Caller:
        if self._admin_digest and hmac.compare_digest(digest(token), self._admin_digest):
            return Caller(FIRST_ADMIN, Role.ADMIN)
        # A JWT has dots, and the tokens that we make have none.
        if self._oidc and "." in token:
            return await self._oidc.caller(token)
        caller: Caller | None = await self._stored.load(token)
        if caller is None:
            raise UnauthenticatedError("The token is unknown or revoked")
        return caller


async def lacks_first_admin(db: Transaction) -> bool:
    """A revoked first admin counts as existing, so that a restart does not make a new one."""
    return all(token.name != FIRST_ADMIN for token in await list_tokens(db))


async def create_first_admin(db: Transaction) -> str | None:
    return await create_token(db, FIRST_ADMIN, Role.ADMIN) if await lacks_first_admin(db) else None
