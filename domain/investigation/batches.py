"""Which runs make up the batch that a row's batchId names."""

from collections import defaultdict
from collections.abc import Mapping

from domain.history.runs import RunRecord
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, StepLineage


def group_into_batches(tagged: Mapping[Key, RunRecord]) -> dict[Key, list[Key]]:
    """Siblings with one batchId are one batch, under their parent's key. A tagged run's children are left to it."""
    batches = defaultdict(list)
    for key, run in tagged.items():
        if not run.parent or run.parent.key not in tagged:
            batches[run.parent.key if run.parent else key].append(key)
    return batches


def runs_that_move_data(runs: Mapping[Key, RunRecord], lineages: Mapping[Key, StepLineage]) -> set[Key]:
    """Those that name datasets, except the ancestors of one that writes: such a parent only sums up its children."""
    moving = {key for key in runs if lineages[key].sources}
    for key in [key for key in moving if lineages[key].sources.keys() - {NOWHERE}]:
        seen = {key}
        while (parent := runs[key].parent) and (key := parent.key) in runs and key not in seen:
            seen.add(key)
            moving.discard(key)
    return moving
