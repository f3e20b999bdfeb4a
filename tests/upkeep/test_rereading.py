"""A rereading goes in steps, between which anything may happen."""

import asyncio
import signal
import sqlite3
import subprocess
from contextlib import closing

from sqlalchemy import inspect

from api.settings import Settings
from api.workers.rereading import work_off_rereading
from domain.forgetting.selection import Selection
from persistence.database import open_database
from persistence.database.rereading import Purpose, Rereading, Stage, begin_rereading, current_rereading
from persistence.upkeep.rereading.stages import cancel_rereading
from tests.support.client import serving
from tests.support.events import dataset, run, sql, table
from tests.support.everything import everything
from tests.support.mappings import data_source
from tests.support.plans import plan_job, plan_table
from tests.support.postgres import fetch
from tests.support.processes import catchment, started
from tests.upkeep.stored import all_text

MANY = [run(minute, f"a{minute % 7}", f"b{minute % 7}", job=f"job{minute % 7}") for minute in range(600)]
BAD = run(300.5, "a0", "wrong", job="bad")


def meanwhile(api, number):
    """An event from before the rereading's position, an edit and a change of mappings, which each makes new ids."""
    replica = dataset(f"postgres://replica{number}:5432", "shop.public.a0")
    query = sql(f"insert into new{number} (x) select x from a0 join in_sql{number} using (x)")
    api.send(
        run(-number, [replica], job=f"reader{number}"), run(-number, "a0", f"new{number}", job=f"new{number}", **query)
    )
    plan_job(api, api.id(table(f"new{number}")), plan_table(api, f"planned{number}", systemName=f"System {number}"))
    if number % 3 == 0:
        data_source(api, f"Source {number}", f"replica{number}", f"replica{number + 1}")


def test_events_and_edits_between_any_two_steps_are_kept_with_their_ids(api, other_database):
    api.send_batch([*MANY, BAD])
    database, stages, answers = api.http.app.state.database, [], []
    # The test takes the steps, and the server none.
    api.http.portal.call(api.http.app.state.backlog.__aexit__)
    api.with_database(lambda db: begin_rereading(db, Rereading(Purpose.FORGET, Selection(job="bad"), "operator")))

    class PausedError(Exception):
        pass

    def pause_after_a_step(state):
        if not stages or stages[-1] != (state.stage, state.after):
            stages.append((state.stage, state.after))
            raise PausedError

    ids = "{ assets(first: 1000) { nodes { id name } } jobs(first: 1000) { nodes { id name } } }"
    while api.with_database(current_rereading):
        try:
            api.http.portal.call(work_off_rereading, database, Settings(), pause_after_a_step)
        except PausedError:
            meanwhile(api, len(stages))
            assert api.query("{ remapping }") == {"remapping": True}
            answers.append(api.query(ids))

    assert [stage for stage, _ in stages].count(Stage.READ_EVENTS) > 2
    for node in (node for answer in answers for each in answer.values() for node in each["nodes"]):
        is_forgotten = node["name"] in ("bad", "shop.public.wrong")
        assert api.node(node["id"], "name") == (None if is_forgotten else {"name": node["name"]})
    with serving(api.database) as after, serving(other_database) as never:
        never.send_batch(MANY)
        for number in range(1, len(stages) + 1):
            meanwhile(never, number)
        assert everything(after, ids=False) == everything(never, ids=False)


def forgetting(database):
    return started("forget", "--job", "bad", "--yes", "--database", database, stderr=subprocess.PIPE, text=True)


async def until_midway(database, command):
    while not (state := await database.read_once(current_rereading)) or not state.events_read:
        assert command.poll() is None
        await asyncio.sleep(0.01)


def test_a_server_finishes_what_a_killed_command_began(database):
    with serving(database) as api:
        api.send_batch([*MANY, BAD])
        links = api.links()

    async def kill_midway(command):
        async with open_database(database) as opened:
            await until_midway(opened, command)
            command.send_signal(signal.SIGKILL)

    with forgetting(database) as command:
        asyncio.run(kill_midway(command))

    with serving(database) as api:
        api.settle()
        assert api.links() == [link for link in links if link != "a0>wrong"] != links
        (entry,) = api.query("{ auditLog { nodes { after } } }")["auditLog"]["nodes"]
        assert entry["after"]["eventsRemoved"] == 1


def test_a_forget_that_is_cancelled_changes_nothing_and_says_so(database):
    with serving(database) as api:
        api.send_batch([*MANY, BAD])
        before = everything(api)

    async def cancel_midway(command):
        async with open_database(database) as opened:
            await until_midway(opened, command)
            await opened.write(cancel_rereading)

    with forgetting(database) as command:
        asyncio.run(cancel_midway(command))
        assert (command.wait(), "was cancelled" in command.stderr.read()) == (1, True)

    assert "No rebuild or forget" in catchment("rebuild", "--cancel", "--database", database).stderr
    with serving(database) as api:
        assert everything(api) == before
        api.reread()
        assert everything(api) == before


def test_what_was_deleted_without_being_overwritten_leaves_sqlite_s_file(tmp_path):
    """As the first release did, where SQLite is built that way."""
    path = tmp_path / "catchment.db"
    with serving(str(path)) as api:
        api.send(BAD)
        with closing(sqlite3.connect(path, isolation_level=None)) as direct:
            direct.execute("PRAGMA secure_delete = OFF")
            direct.execute("INSERT INTO blob (key, body) VALUES ('pruned', ?)", [b"lingering " * 500_000])
            direct.execute("DELETE FROM blob WHERE key = 'pruned'")
        assert "lingering" in all_text(api, tmp_path)

        api.reread()

        assert "lingering" not in all_text(api, tmp_path)


def test_the_new_tables_are_as_the_migrations_made_the_old(api):
    def shape(connection):
        found = inspect(connection)
        return {
            name: (
                {column["name"]: (repr(column["type"]), column["nullable"]) for column in found.get_columns(name)},
                found.get_pk_constraint(name)["constrained_columns"],
                found.get_table_options(name),
                sorted(
                    (
                        [*map(str, each.get("expressions") or each["column_names"])],
                        bool(each["unique"]),
                        [*map(str, each.get("dialect_options", {}).values())],
                    )
                    for each in found.get_indexes(name)
                ),
            )
            for name in found.get_table_names()
        }

    async def read():
        async with api.http.app.state.database.dialect.migration_engine().connect() as connection:
            return await connection.run_sync(shape)

    migrated = asyncio.run(read())
    for _ in range(2):
        api.reread()
        assert asyncio.run(read()) == migrated


def test_the_server_s_role_keeps_its_tables_when_another_role_rebuilds(postgres):
    url = postgres.create_database()
    for statement in ("CREATE ROLE served LOGIN", "CREATE ROLE reporting", "GRANT CREATE ON SCHEMA public TO served"):
        fetch(url, statement)
    with serving(url.replace("catchment@", "served@")) as api:
        api.send(MANY[0])
        fetch(url, "GRANT SELECT ON asset TO reporting")

        assert catchment("rebuild", "--database", url).returncode == 0

        api.send(MANY[1])
        assert api.links() == ["a0>b0", "a1>b1"]
    assert fetch(url, "SELECT has_table_privilege('reporting', 'asset', 'SELECT')") == [(True,)]
