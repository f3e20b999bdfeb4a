"""People's edits. Each is saved together with its entries in the audit log."""
