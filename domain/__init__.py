"""The model and its rules. Nothing here reads or writes anything."""
