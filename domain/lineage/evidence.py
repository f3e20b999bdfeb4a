"""What one step says about assets: which sources each target has, and with what evidence."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from domain.history.steps import StepEffect
from domain.instants import Instant
from domain.keys import Key
from domain.relations import RelationSets

# The missing end of a read that feeds no output, or of a write that has no source.
NOWHERE = 0


class Basis(IntEnum):
    """What a link rests on, strongest first."""

    MANUAL = 0
    DECLARED = 1
    SQL = 2
    COLUMNS = 3
    INPUTS_OUTPUTS = 4


class Evidence(NamedTuple):
    basis: Basis
    relations: Key | None = None
    # The link is known to have more relations than these.
    partial: bool = False
    # Some of them name a column that is not in the schema.
    beyond_schema: bool = False


@dataclass
class StepLineage:
    at: Instant
    effect: StepEffect
    streams: bool = False
    # By target, then by source.
    sources: dict[int, dict[int, Evidence]] = field(default_factory=dict)
    # The targets whose sources it gives in full. With any of them comes NOWHERE, so that lone reads end too.
    complete_targets: set[int] = field(default_factory=set)

    @property
    def replaces_all(self) -> bool:
        return self.streams or self.effect is StepEffect.REPLACES_ALL


def add_up(one: Evidence, other: Evidence, relation_sets: RelationSets) -> Evidence:
    return Evidence(
        min(one.basis, other.basis),
        relation_sets.unite(one.relations, other.relations),
        one.partial or other.partial,
        one.beyond_schema or other.beyond_schema,
    )
