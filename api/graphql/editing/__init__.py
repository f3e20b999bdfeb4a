"""The mutations of virtual entities and annotations."""
