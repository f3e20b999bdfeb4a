"""The fields for impact, inherited tags, root causes, paths, single rows and previews."""
