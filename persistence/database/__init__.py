"""Snapshots for readers, and transactions for the one writer."""

from persistence.database.database import Database, NoDraftError, open_database
from persistence.database.transaction import Transaction

__all__ = ["Database", "NoDraftError", "Transaction", "open_database"]
