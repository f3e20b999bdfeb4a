from domain.history.reports import Report
from domain.producers.base import Described, Producer


class ChangeCapture(Producer):
    """Debezium lists all its tables and all its topics, and names each topic after its table."""

    def amend(self, report: Report, event: Described) -> None:
        report.labels = {key: tuple(name.lower().split(".")[-2:]) for key, name in event.names.items()}
