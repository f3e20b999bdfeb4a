"""Runs one operation: checks its document, batches its reads and holds it to its limits."""
