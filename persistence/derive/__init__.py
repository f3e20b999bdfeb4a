"""Derives assets, flows and systems from the stored history."""
