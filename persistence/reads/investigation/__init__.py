"""The reads for impact, inherited tags, root causes and single rows."""
