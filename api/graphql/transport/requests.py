"""An operation as a client sends it, with its text or with only the hash of that."""

import hashlib
from typing import Any

import msgspec
from cachetools import LRUCache

from domain.errors import InvalidInputError, RefusalError
from domain.limits import MEGABYTE

_PERSISTED_CHARACTERS, _LONGEST_PERSISTED = 8 * MEGABYTE, 100_000
# So that many short texts cannot take more memory than a few long ones.
_CHARACTERS_PER_ENTRY = 500


class PersistedQuery(msgspec.Struct):
    sha256_hash: str = msgspec.field(name="sha256Hash")
    version: int = 1


class Extensions(msgspec.Struct, rename="camel"):
    persisted_query: PersistedQuery | None = None


class Operation(msgspec.Struct, rename="camel"):
    query: str | None = None
    variables: dict[str, Any] | None = None
    operation_name: str | None = None
    extensions: Extensions | None = None

    @property
    def persisted(self) -> PersistedQuery | None:
        return self.extensions.persisted_query if self.extensions else None

    @property
    def essence(self) -> object:
        """What a retry repeats, whether it has the text or only its hash."""
        digest = self.persisted.sha256_hash.lower() if self.persisted else _digest(self.query or "")
        return digest, self.variables or {}, self.operation_name or None

    @staticmethod
    def of(value: object, fault: str) -> "Operation":
        try:
            operation = msgspec.convert(value, Operation)
        except msgspec.ValidationError as error:
            raise InvalidInputError(f"{fault}: {error}") from None
        if operation.query is None and operation.persisted is None:
            raise InvalidInputError(f"{fault}: it has no `query`")
        return operation


class UnknownHashError(RefusalError):
    """Apollo and urql know this code and message, and then send the text."""

    code = "PERSISTED_QUERY_NOT_FOUND"


class PersistedQueries:
    """Automatic persisted queries. Each process keeps its own, since a miss costs the client only one more request."""

    def __init__(self) -> None:
        self._texts = LRUCache[str, str](_PERSISTED_CHARACTERS, lambda text: len(text) + _CHARACTERS_PER_ENTRY)

    def text_of(self, operation: Operation) -> str:
        text, persisted = operation.query, operation.persisted
        if persisted is None:
            return text or ""
        if persisted.version != 1:
            raise InvalidInputError("persistedQuery.version must be 1")
        digest = persisted.sha256_hash.lower()
        if not text:
            if digest not in self._texts:
                raise UnknownHashError("PersistedQueryNotFound")
            return self._texts[digest]
        if _digest(text) != digest:
            raise InvalidInputError("persistedQuery.sha256Hash is not the SHA-256 of the query")
        if len(text) <= _LONGEST_PERSISTED:
            self._texts[digest] = text
        return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
