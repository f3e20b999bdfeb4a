"""People's edits. Each is one transaction, which also holds its entries in the audit log."""
