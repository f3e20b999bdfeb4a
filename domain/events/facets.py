"""Reads one `facets` object. A malformed facet is skipped with a warning; it never costs the event."""

from dataclasses import dataclass, field
from typing import TypeVar

from domain.errors import InvalidInputError
from domain.events import wire
from domain.history.facts import DELETED, Fact, Facts
from domain.instants import Instant
from domain.keys import Key, encode, key_of_bytes

W = TypeVar("W", bound=wire.Wire)


@dataclass
class Facets:
    contents: dict[str, object] = field(default_factory=dict)
    deleted: set[str] = field(default_factory=set)
    known: dict[str, wire.Wire] = field(default_factory=dict)

    def get(self, name: str, shape: type[W]) -> W | None:
        facet = self.known.get(name)
        return facet if isinstance(facet, shape) else None

    def facts(self, rank: int, at: Instant, blobs: dict[Key, bytes]) -> Facts:
        """One fact for each facet. Their contents are added to `blobs`."""
        facts = dict.fromkeys(self.deleted, Fact(rank, at, DELETED))
        for name, content in self.contents.items():
            blob = encode(content)
            facts[name] = Fact(rank, at, key_of_bytes(blob))
            blobs[facts[name].facet] = blob
        return facts


def read_facets(raw: object, shapes: wire.Shapes, path: str, warnings: set[str]) -> Facets:
    facets = Facets()
    if not isinstance(raw, dict):
        if raw:
            warnings.add(f"Skipped {path}: it is not an object")
        return facets
    for name, content in raw.items():
        if isinstance(content, dict) and content.get("_deleted") is True:
            facets.deleted.add(name)
        elif content is not None:
            try:
                if name in shapes:
                    facets.known[name] = wire.convert(content, shapes[name], f"{path}.{name}")
                facets.contents[name] = content
            except InvalidInputError as error:
                warnings.add(f"Skipped the {name} facet: {error}")
    return facets
