"""Reads the catalogs of other databases, for the crawl."""
