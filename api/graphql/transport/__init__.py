"""How operations arrive: over HTTP or a websocket."""
