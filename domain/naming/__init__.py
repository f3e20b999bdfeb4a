"""The normal form of a dataset's name, and the mappings that change it."""
