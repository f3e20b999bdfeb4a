"""Whether two steps say the same, though each may have read other files of a folder or other shards of a table."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from domain.history.reports import Report, Sources, unite
from domain.history.steps import StepContent, StepEffect
from domain.keys import Key, encode, key_of


def gist_of(content: StepContent, reports: Mapping[Key, Report], assets: Mapping[Key, Key]) -> Key:
    """The same for steps that differ only in the names under which they read the same `assets`.

    Such a step's links end with the next one, so none of today's is lost if those names are later told apart.
    """
    if content.effect is StepEffect.ADDS or content.unfinished or content.rest is not None:
        return key_of(content)
    runs = {encode(_by_asset(unite([reports[key] for key in run]), assets)) for run in content.runs}
    return key_of(content.effect, sorted(runs))


def _by_asset(report: Report, assets: Mapping[Key, Key]) -> Report:
    def read(names: Iterable[Key]) -> set[Key]:
        return {assets[name] for name in names}

    def united(sources: Sources) -> Sources:
        found: Sources = {}
        for name, relations in sources.items():
            found.setdefault(assets[name], set()).update(relations)
        return found

    outputs = {
        name: replace(output, columns=united(output.columns), declared=output.declared and united(output.declared))
        for name, output in report.outputs.items()
    }
    inputs, certain = read(report.inputs), read(report.certain_inputs)
    tables = {assets[path]: table for path, table in report.input_tables.items()}
    return replace(report, inputs=inputs, certain_inputs=certain, input_tables=tables, outputs=outputs)
