"""Reads. Each takes many keys and costs a fixed number of statements."""
