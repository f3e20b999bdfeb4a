"""The reads for impact, root causes and single rows."""
