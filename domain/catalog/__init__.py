"""What readers see: entities, their public ids, and graphs of them."""
