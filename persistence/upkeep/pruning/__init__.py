"""Drops old history that no graph depends on. It searches in snapshots and writes in short steps, so intake goes on."""

from persistence.upkeep.pruning.passes import prune_events, prune_runs

__all__ = ["prune_events", "prune_runs"]
