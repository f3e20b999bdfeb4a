"""From OpenLineage JSON to what an event says."""
