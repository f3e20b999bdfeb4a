"""Connections and statements. Nothing here knows about lineage."""
