"""Checks arguments against the limits, and turns them into the domain's values."""

from api.graphql.common.arguments import TagInput, ViewInput
from api.graphql.runtime.context import Info
from domain.catalog.entities import QualifiedName, Tag
from domain.errors import InvalidInputError
from domain.events.cleaning import clean_name
from domain.limits import Limit
from domain.lineage.view import TODAY, View
from domain.search.documents import Label, owner_label, tag_label
from domain.text import storable


def view_of(given: ViewInput | None) -> View:
    if given is None:
        return TODAY
    return View(
        given.as_of,
        given.since,
        given.seen_since,
        given.origin,
        given.include_archived is not False,
        given.include_stale is not False,
    )


def search_of(info: Info, search: str | None) -> str | None:
    info.context.limits.check("max_name_length", len(search or ""), "The length of search")
    return storable(search or "").strip() or None


def labels_of(info: Info, tag: TagInput | None, owner: str | None) -> tuple[Label, ...]:
    def typed(argument_name: str, text: str) -> str:
        info.context.limits.check("max_name_length", len(text), f"The length of {argument_name}")
        return storable(text)

    tags = [tag_label(Tag(typed("tag.key", tag.key), typed("tag.value", tag.value or "")))] if tag else []
    return (*tags, *([] if owner is None else [owner_label(typed("owner", owner))]))


def qualified_name(info: Info, namespace: str, name: str) -> QualifiedName:
    return QualifiedName(name_of(info, "namespace", namespace), name_of(info, "name", name))


def path_of(info: Info, names: list[str] | None) -> tuple[str, ...]:
    info.context.limits.check("max_page_size", len(names or ()), "The length of a path")
    return tuple(name_of(info, "a level's name", name) for name in names or ())


def name_of(info: Info, argument_name: str, text: str) -> str:
    """Cleans a name as intake does, so that whatever was accepted can be found again."""
    info.context.limits.check("max_name_length", len(text), f"The length of {argument_name}")
    return clean_name(text)


def bounded(info: Info, name: str, value: int, least: int, limit: Limit) -> int:
    if value < least:
        raise InvalidInputError(f"{name} must be at least {least}")
    info.context.limits.check(limit, value, name)
    return value
