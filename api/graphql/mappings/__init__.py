"""Technologies, data sources and mapping rules."""
