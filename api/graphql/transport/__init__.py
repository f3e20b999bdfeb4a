"""How operations arrive: by POST or over a websocket."""
