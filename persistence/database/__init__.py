"""Snapshots for readers, and transactions for the one writer."""
