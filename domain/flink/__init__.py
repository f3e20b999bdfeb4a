"""Flink SQL: its grammar, its connectors, and the lineage of a script."""
