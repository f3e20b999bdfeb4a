from domain.naming.mappings import Mappings
from persistence.engine.queue import CallQueue
from persistence.engine.runner import StatementRunner


class Transaction(StatementRunner):
    """Adds what one transaction remembers between its statements."""

    def __init__(self, queue: CallQueue, live: "Transaction | None" = None) -> None:
        super().__init__(queue, is_draft=live is not None)
        self._live = live
        # Read once, by `current_mappings`.
        self.mappings: Mappings | None = None
        # What its commit announces to listeners: the assets that changed, or whose links did.
        self.changed_assets: set[int] = set()
        self.changed_everything = False

    @property
    def live(self) -> "Transaction":
        return self._live or self

    def draft(self) -> "Transaction":
        """The same transaction, on the tables that a rereading is filling."""
        return Transaction(self.queue, self)
