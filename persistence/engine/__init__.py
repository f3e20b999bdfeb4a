"""Connections and statements. Nothing here knows about lineage."""

from persistence.engine.compiling import Row
from persistence.engine.dialects.base import PAUSE_SECONDS, Dialect, Parameter, finds_any, unindexed
from persistence.engine.runner import AnySelect, Position

__all__ = ["PAUSE_SECONDS", "AnySelect", "Dialect", "Parameter", "Position", "Row", "finds_any", "unindexed"]
