import hmac

from starlette.requests import Request

from api.settings import Settings
from domain.access import Caller, Role
from domain.errors import UnauthenticatedError
from persistence.database import Database
from persistence.tokens import create_token, digest, find_caller, list_tokens
from persistence.transaction import Transaction

FIRST_ADMIN = "admin"


async def authenticate(request: Request, database: Database, settings: Settings) -> Caller:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    token = token.strip()
    if scheme.lower() != "bearer" or not token:
        raise UnauthenticatedError("Send a token in the header Authorization: Bearer TOKEN")
    supplied = settings.admin_token
    if supplied and hmac.compare_digest(digest(token), digest(supplied.get_secret_value().strip())):
        return Caller(FIRST_ADMIN, Role.ADMIN)
    async with database.reading() as snapshot:
        caller = await find_caller(snapshot, token)
    if caller is None:
        raise UnauthenticatedError("The token is unknown or revoked")
    return caller


async def create_first_admin(db: Transaction) -> str | None:
    """Once only: an admin token that was revoked does not come back with a restart."""
    if any(token.name == FIRST_ADMIN for token in await list_tokens(db)):
        return None
    return await create_token(db, FIRST_ADMIN, Role.ADMIN)
