"""The one write path, for events and for the analyses of their SQL."""
