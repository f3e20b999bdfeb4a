"""A pruned event keeps its outline: its JSON with the key of each facet in place of the facet.

The facets are stored once for each content anyway, so the event can be read again without being stored whole.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from domain.keys import Blobs, Key

Json = dict[str, Any]


def to_outline(document: Json, blobs: Blobs) -> None:
    """Replaces each facet of an event or a payload with its key, in place."""
    for facets in _all_facets(document):
        facets.update({name: blobs.add(facet) for name, facet in facets.items()})


def keys_in_outline(document: Json) -> set[Key]:
    """Those that `to_outline` would put in it."""
    return {Blobs().add(facet) for facets in _all_facets(document) for facet in facets.values()}


def facet_keys(outline: Json) -> set[Key]:
    return {key for facets in _all_facets(outline) for key in facets.values()}


def fill_in(outline: Json, contents: Mapping[Key, object]) -> None:
    for facets in _all_facets(outline):
        facets.update({name: contents[key] for name, key in facets.items()})


def _all_facets(document: Json) -> Iterator[Json]:
    holders = [*map(document.get, ("run", "job", "dataset")), *(document.get("inputs") or ())]
    for holder in (*holders, *(document.get("outputs") or ())):
        if holder and isinstance(facets := holder.get("facets"), dict):
            yield facets
