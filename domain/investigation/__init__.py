"""What people ask when something is about to change, or has just broken."""
