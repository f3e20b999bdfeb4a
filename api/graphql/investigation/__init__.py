"""The fields for impact, root causes, paths and single rows."""
