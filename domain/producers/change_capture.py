from collections import defaultdict

from domain.history.reports import Report
from domain.keys import Key
from domain.producers.base import Described, Producer


class ChangeCapture(Producer):
    """Debezium lists all its tables and all its topics, and names each topic after its table."""

    def amend(self, report: Report, event: Described) -> None:
        report.labels = {key: tuple(name.lower().split(".")[-2:]) for key, name in event.names.items()}


def paired_by_name(run: Report) -> dict[Key, set[Key]]:
    """Each output with the inputs that it is named after. The outputs that are left share the inputs that are."""
    pairs: dict[Key, set[Key]] = {}
    inputs, outputs = run.labels.keys() & run.inputs, run.labels.keys() & run.outputs.keys()
    for length in (2, 1):
        by_label = defaultdict(set)
        for name in inputs:
            by_label[run.labels[name][-length:]].add(name)
        found = {name: by_label[label] for name in outputs if (label := run.labels[name][-length:]) in by_label}
        pairs |= found
        inputs, outputs = inputs.difference(*found.values()), outputs - found.keys()
    return pairs | {name: inputs for name in outputs if inputs}
