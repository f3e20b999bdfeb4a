"""Reads a message as an event."""

import json

from domain.access import Sender
from domain.errors import InvalidInputError
from domain.events.admission import admit
from domain.events.decode import Event
from domain.limits import Limits


def read_event(value: bytes | None, limits: Limits) -> Event:
    if not value:
        raise InvalidInputError("The message is empty")
    limits.check("max_event_bytes", len(value), "The size of the message")
    try:
        document = json.loads(value)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InvalidInputError(f"The message is not valid JSON: {cause}") from None
    return admit(document, Sender("catchment-consume"), limits)
