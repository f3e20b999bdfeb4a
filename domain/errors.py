# What callers are told of any exception that is not a RefusalError.
INTERNAL_CODE = "INTERNAL_SERVER_ERROR"
INTERNAL_MESSAGE = "Internal error. The server's log has the cause."


class RefusalError(Exception):
    """A request that is not carried out. Unlike other exceptions, its message is meant for the caller."""

    code: str


class InvalidInputError(RefusalError):
    code = "BAD_USER_INPUT"


class LimitError(RefusalError):
    code = "LIMIT_EXCEEDED"


class TooLargeError(LimitError):
    """A limit counted in bytes."""


class UnauthenticatedError(RefusalError):
    code = "UNAUTHENTICATED"


class ForbiddenError(RefusalError):
    code = "FORBIDDEN"


class UnavailableError(RefusalError):
    """The same request may succeed later."""

    code = "UNAVAILABLE"


class BusyError(UnavailableError):
    """Another writer holds the database."""


class LinksPendingError(UnavailableError):
    """Some jobs have yet to be replayed, and may lack some of their links."""
