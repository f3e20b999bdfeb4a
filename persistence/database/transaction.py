from domain.catalog.entities import EntityType
from domain.keys import Key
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
        # The blobs that it has saved, which it need not read back.
        self.saved_blobs: dict[Key, bytes] = {}
        # What its commit announces to listeners: the assets that changed, or whose links did, and the runs.
        self.changed_assets: set[int] = set()
        # Also the systems that changed or lost an asset. Listeners find those of the changed assets by themselves.
        self.changed_systems: set[int] = set()
        self.changed_everything = False
        self.changed_runs: set[Key] = set()
        self.has_left_replays = False
        # What it has marked for the search index, each with whether that is urgent.
        self.unindexed: dict[tuple[EntityType, int], bool] = {}

    @property
    def live(self) -> "Transaction":
        return self._live or self

    def draft(self) -> "Transaction":
        """The same transaction, on the tables that a rereading is filling."""
        return Transaction(self.queue, self)
