"""What the HTTP endpoints share, and the small endpoints."""
