"""What people add: virtual entities, their column relations, and annotations."""
