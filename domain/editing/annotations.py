"""What people write about an entity, kept apart from what producers report."""

from collections.abc import Mapping
from typing import Any

from domain.catalog import Annotation, Tag
from domain.editing.problems import check_limit, checked_name, tidy
from domain.limits import Limits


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


def annotation_for_audit(annotation: Annotation) -> dict[str, object]:
    return annotation._asdict() | {"tags": [tag._asdict() for tag in annotation.tags]}
