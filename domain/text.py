import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def natural_order(name: str) -> str:
    """A key by which V2 sorts before V10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
