"""Parses and validates documents within the limits, and remembers the ones that clients repeat."""

from typing import NamedTuple

from cachetools import LRUCache
from graphql import DocumentNode, GraphQLError, GraphQLSchema, GraphQLSyntaxError, parse, validate
from starlette.concurrency import run_in_threadpool
from strawberry.extensions import max_aliases, query_depth_limiter

from api.graphql.source import CountedSource
from domain.errors import LimitError
from domain.limits import Limit, Limits

_LONGEST_REMEMBERED = 50_000


class Checked(NamedTuple):
    document: DocumentNode | None
    errors: list[GraphQLError]


class DocumentChecker:
    def __init__(self, schema: GraphQLSchema, limits: Limits) -> None:
        self._schema, self._limits = schema, limits
        self._remembered = LRUCache[str, Checked](200)

    async def check(self, query: str) -> Checked:
        # A large document can take a second, in which others must be served.
        checked = self._remembered.get(query) or await run_in_threadpool(self._check, query)
        if len(query) <= _LONGEST_REMEMBERED:
            self._remembered[query] = checked
        return checked

    def _check(self, query: str) -> Checked:
        limits = self._limits
        try:
            document = parse(CountedSource(query), max_tokens=limits.max_query_tokens)
            if validate(self._schema, document, [query_depth_limiter.create_validator(limits.max_query_depth, None)]):
                return self._beyond("max_query_depth", "The depth of the query")
            if validate(self._schema, document, [max_aliases.create_validator(limits.max_query_aliases)]):
                return self._beyond("max_query_aliases", "The number of aliases")
            errors = validate(self._schema, document)
        except RecursionError:
            return self._beyond("max_query_depth", "The depth of the query")
        except GraphQLSyntaxError as error:
            if f"more than {limits.max_query_tokens} tokens" in error.message:
                return self._beyond("max_query_tokens", "The number of tokens in the document")
            if "nested too deeply" in error.message:
                return self._beyond("max_query_depth", "The depth of the query")
            return _refused([error], "GRAPHQL_PARSE_FAILED")
        return _refused(errors, "GRAPHQL_VALIDATION_FAILED") if errors else Checked(document, [])

    def _beyond(self, limit: Limit, subject: str) -> Checked:
        return _refused([GraphQLError(str(self._limits.exceeded(limit, subject)))], LimitError.code)


def _refused(errors: list[GraphQLError], code: str) -> Checked:
    for error in errors:
        error.extensions = {"code": code}
    return Checked(None, errors)
