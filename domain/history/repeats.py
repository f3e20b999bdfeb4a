"""Whether two steps say the same, though each may have read other files of one folder."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from domain.history.reports import Report, Sources, add_sources, unite
from domain.history.steps import StepContent, StepEffect
from domain.keys import Key, encode, key_of


def gist_of(content: StepContent, reports: Mapping[Key, Report], folders: Mapping[Key, Key]) -> Key:
    """`folders` has the folder of each file. Only a step that ends its job's earlier links may pass for another."""
    runs = [unite([reports[key] for key in run]) for run in content.runs]
    is_whole = not content.unfinished and content.rest is None and not any(run.is_partial for run in runs)
    if content.effect is StepEffect.ADDS or not is_whole:
        return key_of(content)
    return key_of(content.effect, sorted({encode(_by_folder(run, folders)) for run in runs}))


def _by_folder(report: Report, folders: Mapping[Key, Key]) -> Report:
    def read(names: Iterable[Key]) -> set[Key]:
        return {folders.get(name, name) for name in names}

    def united(sources: Sources) -> Sources:
        found: Sources = {}
        for name, relations in sources.items():
            add_sources(found, {folders.get(name, name): relations})
        return found

    outputs = {
        name: replace(output, columns=united(output.columns), declared=output.declared and united(output.declared))
        for name, output in report.outputs.items()
    }
    inputs, certain = read(report.inputs), read(report.certain_inputs)
    tables = {folders.get(path, path): table for path, table in report.input_tables.items()}
    return replace(report, inputs=inputs, certain_inputs=certain, input_tables=tables, outputs=outputs)
