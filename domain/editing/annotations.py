"""What people write about an entity, kept apart from what producers report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from domain.catalog.entities import Annotation, Asset, Job, System, Tag
from domain.editing.problems import ErrorCode, check_limit, checked_name, rejection, tidy
from domain.editing.relations import ColumnChoices
from domain.identity.columns import Spelling
from domain.limits import Limits
from domain.lineage.view import Origin

# An asset's annotations, oldest first, each with its column's name. The name is empty for the asset itself.
Written = Sequence[tuple[str, Annotation]]


def check_annotation(entity: Asset | Job | System, given: Mapping[str, Any]) -> None:
    if entity.origin is Origin.VIRTUAL and tidy(given.get("description")):
        message = "A virtual entity has a description of its own: update that. Its annotation takes owners and tags"
        raise rejection(ErrorCode.INVALID, message, "input", "description")


def annotated(held: Annotation, given: Mapping[str, Any], limits: Limits) -> Annotation:
    """The annotation's next version. An omitted field stays, and null clears it."""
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
    """A planned table's description and annotations. If a column has two in different case, the later one counts."""
    spelling = Spelling(columns)
    latest = {spelling.of(column): annotation for column, annotation in written}
    return [("", Annotation(description)), *latest.items()]


def carried_annotations(
    planned: Written, real: Written, columns: ColumnChoices, limits: Limits
) -> list[tuple[str, Annotation | None, Annotation]]:
    """Adds the plan's annotations to the real table's. Returns (column, before, after) for each that changes."""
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
