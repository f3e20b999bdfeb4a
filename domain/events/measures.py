"""Reads what one run says of its own use of a dataset: `inputFacets` and `outputFacets`, and the results of checks."""

from collections.abc import Iterator, Mapping, Sequence

from domain import openlineage
from domain.events.datasets import ReadDataset
from domain.events.facets import DecodeContext, Facets, read_facets
from domain.history.assertions import AssertionResult
from domain.history.facts import Facts, keep_greatest
from domain.history.names import NameRecord
from domain.history.runs import RowCount
from domain.keys import Key, key_of


class Measures:
    """Of an event's inputs, or of its outputs."""

    def __init__(
        self, datasets: Sequence[ReadDataset], names: Mapping[Key, NameRecord], context: DecodeContext
    ) -> None:
        self._context = context
        # These two are by partition or file, under a key that all its spellings share.
        self.rows: dict[Key, RowCount] = {}
        self.bytes: dict[Key, RowCount] = {}
        self.facets: dict[Key, Facts] = {}
        self.assertions: list[AssertionResult] = []
        for read in datasets:
            own = list(self._own_facets(read))
            for facets in own:
                keep_greatest(self.facets.setdefault(read.key, {}), facets.facts(0, context))
                self._count(read, names[read.key], facets)
            self.assertions += dict.fromkeys(
                each for facets in (read.facets, *own) for each in self._checks(read, facets)
            )

    def _own_facets(self, read: ReadDataset) -> Iterator[Facets]:
        for slot, raw in (("inputFacets", read.dataset.input_facets), ("outputFacets", read.dataset.output_facets)):
            if raw:
                yield read_facets(raw, openlineage.USE_FACETS, f"{read.path}.{slot}", self._context.warnings)

    def _count(self, read: ReadDataset, record: NameRecord, facets: Facets) -> None:
        for name in reversed(openlineage.STATISTICS_FACETS):
            if stated := facets.get(name, openlineage.Statistics):
                part = key_of(record.normal.key, read.dataset.name.removeprefix(record.name).strip("/"))
                for counts, amount in ((self.rows, stated.row_count), (self.bytes, stated.byte_count)):
                    # Database drivers report -1 where they did not count.
                    if amount is not None and 0 <= amount < 2**53:
                        counts[part] = RowCount(self._context.at, amount, read.key)

    def _checks(self, read: ReadDataset, facets: Facets) -> Iterator[AssertionResult]:
        stated = facets.get("dataQualityAssertions", openlineage.Assertions)
        for each in (stated and stated.assertions) or ():
            if each.success is not None and (name := each.name or each.assertion):
                outcome = each.assertion, each.column or None, each.success, each.severity
                yield AssertionResult(self._context.at, read.key, name, *outcome)
