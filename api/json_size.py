"""Parsed, `[{},{},…]` takes 25 times the memory of its text, so a limit on bytes is not enough."""

from domain.errors import LimitError

_MOST_CONTAINERS = 1_000_000


class CrowdedError(LimitError):
    pass


def check_containers(text: str | bytes, start: int = 0) -> None:
    """Brackets in strings count too, which spares parsing it."""
    if len(text) - start <= _MOST_CONTAINERS:
        return
    if isinstance(text, str):
        count = text.count("{", start) + text.count("[", start)
    else:
        count = text.count(b"{", start) + text.count(b"[", start)
    if count > _MOST_CONTAINERS:
        raise CrowdedError(f"The number of JSON objects and arrays exceeds the limit of {_MOST_CONTAINERS}")
