"""The sample estate that `serve --demo` shows."""
