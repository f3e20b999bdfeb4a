"""All SQL: the tables, the one write path, and the reads."""
