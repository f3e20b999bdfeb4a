"""Which links hold when, and how to walk them."""
