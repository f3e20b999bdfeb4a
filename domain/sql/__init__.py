"""Reads links and column relations from SQL, on sqlglot."""
