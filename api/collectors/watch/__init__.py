"""Catalogues the files of a folder as they come and go, and can move them into a lake."""
