"""Merges what events bring into the stored history: names, jobs, runs and steps."""
