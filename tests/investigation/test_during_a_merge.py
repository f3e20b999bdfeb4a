"""No question is answered from part of the links."""

from domain.instants import BEGINNING
from persistence.backlog import derive_some, has_backlog
from persistence.derive import replays
from tests.support.events import dataset_event, file, run, schema, symlinks, table, time

HUB = 'assetByName(namespace: "postgres://db:5432", name: "shop.public.hub")'
IMPACT = f"{{ {HUB} {{ impact {{ id assets {{ totalCount }} }} }} }}"


def test_questions_are_refused_until_a_large_merge_is_replayed(api, monkeypatch):
    async def is_idle(_):
        return False

    # The test goes on with the replays, and the server does not.
    monkeypatch.setattr("api.workers.backlog.is_remapping", is_idle)
    monkeypatch.setattr("api.graphql.transport.operations._PAUSES_FOR_LINKS", [0])
    hub = table("hub", **schema("x int"))
    api.send_batch([dataset_event(0, file("hub")), *(run(2, [hub], f"r{n}", job=n) for n in "123456")])
    impact = api.query(IMPACT)["assetByName"]["impact"]
    questions = [
        IMPACT,
        f'{{ node(id: "{impact["id"]}") {{ id }} }}',
        f'{{ {HUB} {{ column(name: "x") {{ inheritedTags {{ tag {{ key }} }} }} }} }}',
        f"{{ {HUB} {{ upstreamFailures {{ name }} }} }}",
        f'{{ {HUB} {{ changes(from: "{time(0)}") {{ truncated }} }} }}',
        '{ columns(filter: {tag: {key: "pii"}, inherited: true}) { totalCount } }',
        f'{{ assets(filter: {{unreadSince: "{time(0)}"}}) {{ totalCount }} }}',
        f'{{ paths(sourceId: "{api.id(hub)}", targetId: "{api.id(table("r6"))}") {{ __typename }} }}',
    ]
    monkeypatch.setattr(replays, "ROOM", 30)
    api.send(dataset_event(3, file("hub", **symlinks(table("hub")))))

    assert {api.error(each)[0] for each in questions} == {"UNAVAILABLE"}

    while api.with_database(has_backlog):
        api.with_database(derive_some)
    answers = [api.query(each) for each in questions]
    assert answers[0]["assetByName"]["impact"]["assets"] == impact["assets"] == {"totalCount": 6}


def test_a_question_waits_for_the_replays(api):
    api.send_batch([run(2, "hub", f"r{n}", job=n) for n in "123"])
    api.with_database(lambda db: replays.leave_to_backlog(db, [(1, BEGINNING)]))

    assert api.query(IMPACT)["assetByName"]["impact"]["assets"] == {"totalCount": 3}
