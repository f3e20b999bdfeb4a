"""What a later run of a go adds to the go's first step."""

from typing import NamedTuple

from domain.lineage.evidence import StepLineage


class Bearing(NamedTuple):
    """The later run changes nothing at the start of the go, unless its job then held one of these."""

    # As (source, target).
    links: set[tuple[int, int]]
    # Any link into one of them.
    targets: set[int]


def bearing_of(alone: StepLineage, together: StepLineage) -> Bearing | None:
    """Of the first run by itself, and with the later one. None if that may matter whatever held."""
    is_same_evidence = all(
        together.sources.get(target, {}).get(source) == evidence
        for target, sources in alone.sources.items()
        for source, evidence in sources.items()
    )
    spared = [(each.shared_targets, each.unread_targets, each.pending_sources) for each in (alone, together)]
    is_unusual = together.streams or together.withdrawn or together.passages or together.ignored_sources
    if is_unusual or not is_same_evidence or spared[0] != spared[1]:
        return None
    named = together.sources.keys() - alone.sources.keys()
    return Bearing(together.deferred, named | (together.complete_targets - alone.complete_targets))
