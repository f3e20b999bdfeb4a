"""The decoder's caches change nothing, and an event is plain data."""

import json
import pickle

import pytest

from api.settings import Settings
from domain.events.cleaning import clean
from domain.events.decoder import Decoder
from domain.events.lazy_json import parse_event_lazily
from domain.events.payload_cache import RawPayload, contents_of
from domain.keys import encode
from domain.limits import Limits
from persistence.intake.events import store_events
from tests.support.events import columns, run, schema, source, table


def load(minute, **more):
    output = table("b", **schema("x int"), **columns(x=source("a", "x", "IDENTITY")))
    return run(minute, "a", [output], **more)


@pytest.mark.parametrize("value", [1, 2**70, float("inf"), "tiger", "é\x00"], ids=ascii)
def test_a_cached_payload_gives_the_event_of_the_plain_way(value):
    first, second = (load(minute, own={"password": value, "other": value}) for minute in (1, 2))
    caching, plain = Decoder(Limits()), Decoder(Limits(decoder_cache_bytes=0))
    caching.decode(first)
    plain.decode(first)

    cached, expected = caching.decode(second), plain.decode(second)

    assert [isinstance(each.payload_contents, RawPayload) for each in (cached, expected)] == [True, False]
    assert "tiger" not in repr(cached)
    cached.payload_contents = contents_of(cached.payload_contents)
    assert cached == expected


@pytest.mark.parametrize(
    "facets", [{"tags": 1, "own": {"password": "tiger"}}, {"key": "password", "value": "tiger"}, 7]
)
def test_cached_run_facets_give_the_event_of_the_plain_way(facets):
    first, second = (load(minute, run_facets=facets) for minute in (1, 2))
    caching, plain = Decoder(Limits()), Decoder(Limits(decoder_cache_bytes=0))
    caching.decode(parse_event_lazily(json.dumps(first)))

    cached, expected = caching.decode(parse_event_lazily(json.dumps(second))), plain.decode(second)

    assert cached.body == encode(clean({name: second[name] for name in ("eventTime", "eventType", "run")}))
    assert "tiger" not in repr(cached)
    cached.payload_contents = contents_of(cached.payload_contents)
    assert cached == expected


def test_an_event_can_be_stored_by_another_process(api):
    decoder = Decoder(Settings(admin_token="not-for-other-processes"))
    # The decoder then has the payload, and the database does not.
    decoder.decode(load(1))
    sent = pickle.dumps(decoder.decode(load(2)))

    api.with_database(lambda db: store_events(db, [pickle.loads(sent)], Limits()))

    assert api.relations() == ["a.x>b.x IDENTITY"]
    assert api.asset(table("b"), "columns { name type }") == {"columns": [{"name": "x", "type": "int"}]}
    assert b"not-for-other-processes" not in sent
