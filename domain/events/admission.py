"""The checks that an event must pass when it arrives. They are not repeated when a stored event is read again."""

from domain.access import Sender
from domain.errors import InvalidInputError
from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.scopes import decode_within_scope
from domain.instants import format_instant, now

# Clocks and time zones may be wrong by hours. An event from further ahead would outrank every real one until then.
_MOST_AHEAD = 24 * 3600 * 10**6


def admit(value: object, sender: Sender, decoder: Decoder) -> Event:
    event = decode_within_scope(value, sender, decoder) if sender.scope else decoder.decode(value, sender)
    if event.at > (present := now()) + _MOST_AHEAD:
        raise InvalidInputError(
            f"eventTime: {format_instant(event.at)} is more than a day ahead of the server's clock, "
            f"which says {format_instant(present - present % 10**6)}"
        )
    return event
