"""Events arriving over HTTP and from files."""
