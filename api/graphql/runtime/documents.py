"""Parses and validates documents within the limits, and remembers the ones that clients repeat.

Strawberry's caches are not used, since they work on the event loop. They block it for 0.2 s on a document of 5,000
fields, and for 40 s on one with 99 errors after two million empty lines. Here, either blocks it for under 10 ms.
"""

import asyncio
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import graphql
from anyio import CapacityLimiter, to_thread
from cachetools import LRUCache
from graphql import DocumentNode, GraphQLError
from strawberry.extensions import max_aliases, query_depth_limiter

from api.graphql.runtime.sizes import count_fields
from domain.errors import LimitError
from domain.limits import Limit, Limits

_LONGEST_REMEMBERED = 50_000


class Document(NamedTuple):
    tree: DocumentNode
    # The names of all the fields that it selects, at any depth.
    field_names: frozenset[str]


class Checked(NamedTuple):
    document: Document | None
    errors: list[GraphQLError]


class _QuickSource(graphql.Source):
    """Locates errors quickly. graphql-core's Source rescans all earlier lines for each error, on the event loop."""

    def __init__(self, body: str) -> None:
        super().__init__(body)
        self._located: dict[int, graphql.SourceLocation] = {}

    def get_location(self, position: int) -> graphql.SourceLocation:
        if position not in self._located:
            body, (start, line, line_start) = self.body, self._nearest_before(position)
            line += body.count("\n", start, position) + body.count("\r", start, position)
            line -= body.count("\r\n", start, position)
            line_start = max(line_start, *(body.rfind(end, start, position) + 1 for end in "\n\r"))
            self._located[position] = graphql.SourceLocation(line, position + 1 - line_start)
        return self._located[position]

    def _nearest_before(self, position: int) -> tuple[int, int, int]:
        """A position to count on from, with its line and where that begins."""
        start = max((each for each in list(self._located) if each < position), default=0)
        line, column = self._located.get(start, (1, 1))
        return start, line, start + 1 - column


@lru_cache(maxsize=4)
def _cache_for(*_schema_and_limits: object) -> LRUCache[str, Checked]:
    """Checkers share one if they would give the same results."""
    return LRUCache(200)


class DocumentChecker:
    def __init__(self, schema: graphql.GraphQLSchema, limits: Limits) -> None:
        self._schema, self._limits = schema, limits
        self._remembered = _cache_for(schema, limits.max_query_tokens, limits.max_query_depth, limits.max_query_aliases)
        self._checking: dict[str, asyncio.Task[Checked]] = {}
        # Threads of its own, so that queries cannot use up those that decode producers' events.
        self._threads = CapacityLimiter(4)

    async def check(self, query: str) -> Checked:
        if checked := self._remembered.get(query):
            return checked
        # After a restart, all clients come at once with the same few documents.
        if query not in self._checking:
            self._checking[query] = asyncio.create_task(self._check_once(query))
        return await asyncio.shield(self._checking[query])

    async def _check_once(self, query: str) -> Checked:
        try:
            # A large document can take a second, in which others must be served.
            checked = await to_thread.run_sync(self._check, query, limiter=self._threads)
        finally:
            del self._checking[query]
        if len(query) <= _LONGEST_REMEMBERED:
            self._remembered[query] = checked
        return checked

    def _check(self, query: str) -> Checked:
        limits = self._limits
        try:
            document = graphql.parse(_QuickSource(query), max_tokens=limits.max_query_tokens)
            if graphql.validate(
                self._schema, document, [query_depth_limiter.create_validator(limits.max_query_depth, None)]
            ):
                return self._beyond("max_query_depth", "The depth of the query")
            if graphql.validate(self._schema, document, [max_aliases.create_validator(limits.max_query_aliases)]):
                return self._beyond("max_query_aliases", "The number of aliases")
            errors = graphql.validate(self._schema, document)
            if not errors and count_fields(document) > limits.max_query_tokens:
                return self._beyond("max_query_tokens", "The number of fields, with the fragments spread out,")
        except RecursionError:
            return self._beyond("max_query_depth", "The depth of the query")
        except graphql.GraphQLSyntaxError as error:
            if f"more than {limits.max_query_tokens} tokens" in error.message:
                return self._beyond("max_query_tokens", "The number of tokens in the document")
            if "nested too deeply" in error.message:
                return self._beyond("max_query_depth", "The depth of the query")
            return _refused([error], "GRAPHQL_PARSE_FAILED")
        if errors:
            return _refused(errors, "GRAPHQL_VALIDATION_FAILED")
        return Checked(Document(document, frozenset(_field_names(document.definitions))), [])

    def _beyond(self, limit: Limit, what: str) -> Checked:
        return _refused([GraphQLError(str(self._limits.exceeded(limit, what)))], LimitError.code)


def _field_names(nodes: Iterable[graphql.Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, graphql.FieldNode):
            yield node.name.value
        if inner := getattr(node, "selection_set", None):
            yield from _field_names(inner.selections)


def _refused(errors: list[GraphQLError], code: str) -> Checked:
    for error in errors:
        error.extensions = {"code": code}
    return Checked(None, errors)
