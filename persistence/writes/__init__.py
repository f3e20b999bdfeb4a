"""The write path: `intake` keeps what was received, then derives `assets` and `flows` from it."""
