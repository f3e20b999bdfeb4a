"""Reads one `facets` object. A malformed facet is skipped with a warning; it never costs the event."""

from typing import NamedTuple, TypeVar

import msgspec

from domain import openlineage
from domain.errors import InvalidInputError
from domain.history.facts import DELETED, Fact, Facts
from domain.instants import Instant
from domain.json_values import convert
from domain.keys import Blobs, Key
from domain.known_facets import Shapes, facet_kind
from domain.limits import Limits

W = TypeVar("W", bound=openlineage.Wire)


class DecodeContext(NamedTuple):
    """The event that is being read, and where its blobs and warnings go."""

    at: Instant
    limits: Limits
    blobs: Blobs
    warnings: set[str]


class Facets(msgspec.Struct):
    contents: dict[str, object] = {}
    known: dict[str, openlineage.Wire] = {}
    # The key of each content, and what is stored under those.
    keys: dict[str, Key] = {}
    blobs: Blobs = msgspec.field(default_factory=Blobs)

    def deletes(self, name: str) -> bool:
        return self.keys.get(name) == DELETED

    def get(self, name: str, shape: type[W]) -> W | None:
        facet = self.known.get(name)
        return facet if type(facet) is shape else None

    def facts(self, rank: int, context: DecodeContext) -> Facts:
        """One fact for each facet. The facets' contents are added to the context's blobs."""
        context.blobs.update(self.blobs)
        return {name: Fact(rank, context.at, key) for name, key in self.keys.items()}


def read_facets(raw: object, shapes: Shapes, path: str, warnings: set[str]) -> Facets:
    facets = Facets()
    if not isinstance(raw, dict):
        if raw:
            warnings.add(f"Skipped {path}: it is not an object")
        return facets
    for name, content in raw.items():
        if isinstance(content, dict) and content.get("_deleted") is True:
            facets.keys[name] = DELETED
        elif content is not None:
            try:
                if shape := shapes.get(facet_kind(name)):
                    facets.known[name] = convert(content, shape, f"{path}.{name}")
                facets.contents[name], facets.keys[name] = content, facets.blobs.add(content)
            except InvalidInputError as error:
                warnings.add(f"Skipped the {name} facet: {error}")
    return facets
