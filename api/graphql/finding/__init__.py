"""The root fields for search, and for lists of columns, tags and owners."""
