"""Every error has a code, and only the expected ones keep their message."""

import logging

from graphql import GraphQLError

from domain.errors import INTERNAL_CODE, INTERNAL_MESSAGE, InvalidInputError, RefusalError
from domain.text import storable

logger = logging.getLogger("catchment")


def shown_error(error: GraphQLError) -> GraphQLError:
    cause, message = error.original_error, error.message
    if isinstance(cause, RefusalError):
        code = cause.code
    elif error.extensions and "code" in error.extensions:
        code = error.extensions["code"]
    elif (error.nodes and not error.path) or (isinstance(cause, GraphQLError) and cause.nodes):
        # The cause lies in the document: a variable or an argument does not fit its type.
        code = InvalidInputError.code
    else:
        logger.error("A GraphQL operation failed", exc_info=cause or error)
        code, message = INTERNAL_CODE, INTERNAL_MESSAGE
    return GraphQLError(storable(message), None, error.source, error.positions, error.path, extensions={"code": code})
