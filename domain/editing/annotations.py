"""What people write about an entity, kept apart from what producers report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from domain.catalog.entities import Annotation, Tag
from domain.editing.problems import check_limit, checked_name, tidy
from domain.editing.relations import ColumnChoices
from domain.identity.columns import Spelling
from domain.limits import Limits

# An asset's annotations, oldest first. Each is on a column, or with empty text on the asset itself.
Written = Sequence[tuple[str, Annotation]]


def annotated(held: Annotation, given: Mapping[str, Any], limits: Limits) -> Annotation:
    """The next version. An omitted field stays, and null clears."""
    owners, tags = given.get("owners", held.owners) or (), given.get("tags", held.tags) or ()
    for field, items in (("owners", owners), ("tags", tags)):
        check_limit(limits, "max_page_size", len(items), f"The number of {field}", "input", field)
    return Annotation(
        tidy(given.get("description", held.description)) or None,
        tuple(dict.fromkeys(checked_name(owner, limits, "input", "owners") for owner in owners)),
        tuple(
            dict.fromkeys(
                Tag(checked_name(tag.key, limits, "input", "tags", str(index), "key"), tidy(tag.value) or None)
                for index, tag in enumerate(tags)
            )
        ),
        held.version + 1,
    )


def planned_annotations(description: str | None, written: Written, columns: Iterable[str]) -> Written:
    """All that people said of a planned table. Of a column that was annotated in two spellings, the later counts."""
    spelling = Spelling(columns)
    latest = {spelling.of(column): annotation for column, annotation in written}
    return [("", Annotation(description)), *latest.items()]


def carried_annotations(
    planned: Written, real: Written, columns: ColumnChoices, limits: Limits
) -> list[tuple[str, Annotation | None, Annotation]]:
    """Each annotation of the real table that gains from the plan's: its column, what it was, and its next version."""
    absent: dict[str, str] = {}

    def place(column: str) -> str:
        # A column that the table lacks keeps its annotation, which shows if it arrives in any letter case.
        return column and (columns.find(column) or absent.setdefault(column.casefold(), column))

    held = {place(column): annotation for column, annotation in real}
    joined = dict(held)
    for column, annotation in planned:
        joined[place(column)] = _joined(joined.get(place(column), Annotation()), annotation)
    changed = {column: each for column, each in joined.items() if each != held.get(column, Annotation())}
    for each in changed.values():
        for field, items in (("owners", each.owners), ("tags", each.tags)):
            check_limit(limits, "max_page_size", len(items), f"The number of both tables' {field}", "realAssetId")
    return [(column, held.get(column), each._replace(version=each.version + 1)) for column, each in changed.items()]


def _joined(first: Annotation, second: Annotation) -> Annotation:
    descriptions = dict.fromkeys(filter(None, (first.description, second.description)))
    return first._replace(
        description="\n\n".join(descriptions) or None,
        owners=tuple(dict.fromkeys(first.owners + second.owners)),
        tags=tuple(dict.fromkeys(first.tags + second.tags)),
    )


def annotation_for_audit(annotation: Annotation) -> dict[str, object]:
    return annotation._asdict() | {"tags": [tag._asdict() for tag in annotation.tags]}
