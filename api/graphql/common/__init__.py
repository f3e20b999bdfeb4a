"""What the types are built from: arguments, connections, interfaces, lookups and walks."""
