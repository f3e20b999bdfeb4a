"""The object types, by entity. A new field goes here."""
