"""OpenLineage's HTTP API."""

import re
import time
from dataclasses import dataclass
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from api.auth.authenticator import Authenticator
from api.http.bodies import BodyReader
from api.http.responses import json_response
from api.intake.files import EventReader
from api.intake.json_stream import UnreadableError, parse_alone
from api.intake.storing import EventStore
from api.telemetry.metrics import count_events
from domain.access import Permission, Sender
from domain.errors import ForbiddenError, InvalidInputError, LimitError, RefusalError, UnavailableError
from domain.events.admission import admit
from domain.events.decoder import Decoder
from domain.events.event import Event

# An array, after any byte order mark and white space, or a zip.
_BATCH_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\x00\s]*\[|PK")
_MOST_FAILURES = 100_000
# Up to here, handing an event to a thread costs more than decoding it.
_LARGEST_INLINE = 50_000


@dataclass
class IntakeEndpoints:
    authenticator: Authenticator
    events: EventStore
    decoder: Decoder

    def __post_init__(self) -> None:
        self._single_bodies = BodyReader(self.decoder.limits, "max_event_bytes")
        self._batch_bodies = BodyReader(self.decoder.limits, "max_body_bytes")

    async def post_event(self, request: Request) -> Response:
        arrival = time.monotonic()
        sender = await self._sender(request)
        # Only the wait for the token counts against the deadline. Sending and decoding a large event may take long.
        waited = time.monotonic() - arrival
        try:
            async with self._single_bodies.read(request) as body:
                decode = partial(self._decode, body, sender)
                event = decode() if len(body) <= _LARGEST_INLINE else await run_in_threadpool(decode)
                if refused := await self.events.store([event], waited):
                    raise refused[0]
        except RefusalError as error:
            count_events(refused=not isinstance(error, UnavailableError))
            raise
        count_events(stored=1)
        # Never 204: the Java client fails on a response without a body.
        return json_response({"status": "success", "warnings": sorted(event.report.warnings)})

    async def post_batch(self, request: Request) -> Response:
        sender = await self._sender(request)
        async with self._batch_bodies.read(request) as body:
            return await self._store_batch(body, sender)

    async def _store_batch(self, body: bytes, sender: Sender) -> Response:
        if not _BATCH_START.match(body):
            raise InvalidInputError("The body must be a JSON array of events, or a zip")
        entries = EventReader(self.decoder, sender, limit_total=True).entries_in_memory("body", body)
        received, forbidden, well_formed, failures = 0, 0, False, []
        async for entry, error in self.events.store_entries(entries):
            if error:
                reason = f"{entry.place.removeprefix('body/')}: {error}" if entry.file != "body" else str(error)
                failures.append({"index": received, "reason": reason, "retriable": False})
            received += 1
            forbidden += isinstance(error, ForbiddenError)
            well_formed |= not isinstance(error, UnreadableError)
            if len(failures) > _MOST_FAILURES:
                raise LimitError(f"More than {_MOST_FAILURES} events failed. The first: {failures[0]['reason']}")
        count_events(stored=received - len(failures), refused=len(failures))
        if failures and not well_formed:
            raise InvalidInputError(failures[0]["reason"])
        if failures and forbidden == received:
            raise ForbiddenError(failures[0]["reason"])
        failed = len(failures)
        summary = {"received": received, "successful": received - failed, "failed": failed}
        return json_response(
            {
                "status": "partial_success" if failed else "success",
                "summary": summary | {"retriable": 0, "non_retriable": failed},
                "failed_events": failures,
            }
        )

    async def _sender(self, request: Request) -> Sender:
        caller = await self.authenticator.caller(request.headers.get("authorization", ""))
        caller.require(Permission.INGEST)
        return Sender(caller.name, caller.scope)

    def _decode(self, body: bytes, sender: Sender) -> Event:
        value = parse_alone(body, "The body")
        if isinstance(value, list):
            raise InvalidInputError("The body is an array: send several events to /api/v1/lineage/batch")
        return admit(value, sender, self.decoder)
