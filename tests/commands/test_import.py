import gzip
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.support.client import serving
from tests.support.events import run
from tests.support.processes import catchment


def lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events)


def step(number):
    return run(number, f"t{number}", f"t{number + 1}")


def test_files_folders_archives_and_standard_input(database, tmp_path):
    (tmp_path / "folder/deep").mkdir(parents=True)
    (tmp_path / "folder/deep/a.jsonl.gz").write_bytes(gzip.compress(lines(step(1)).encode()))
    (tmp_path / "folder/notes.txt").write_text("Not events.")
    (tmp_path / "folder/manifest.json").write_text('{"nodes": {}}')
    (tmp_path / "to-zip").mkdir()
    (tmp_path / "to-zip/b.json").write_text(json.dumps([step(2)], indent=1))
    archive = shutil.make_archive(tmp_path / "events", "zip", tmp_path / "to-zip")
    (tmp_path / "any [name]").write_text(lines(step(3)))

    result = catchment(
        "import",
        tmp_path / "folder",
        archive,
        tmp_path / "any [name]",
        "-",
        stdin=lines(step(4)).encode(),
        CATCHMENT_DATABASE=database,
    )

    assert (result.returncode, result.stdout) == (0, "Events imported: 4. Failed: 0.\n")
    assert "notes.txt: skipped" in result.stderr
    assert "manifest.json: skipped" in result.stderr
    with serving(database) as api:
        assert api.links() == ["t1>t2", "t2>t3", "t3>t4", "t4>t5"]


def test_bad_events_are_reported_and_the_rest_kept(database, tmp_path):
    events = tmp_path / "events.jsonl"
    events.write_text(
        lines(step(1), step(2) | {"job": {"name": "[red]"}}) + "{oops\n" + lines(step(3) | {"inputs": []}, step(4))
    )
    (tmp_path / "empty").mkdir()

    result = catchment("import", tmp_path / "missing.json", events, tmp_path / "empty", "--database", database)

    assert (result.returncode, result.stdout) == (1, "Events imported: 3. Failed: 4.\n")
    assert f"{events}:2: job.namespace is missing" in result.stderr
    assert f"{events}:3: Not valid JSON" in result.stderr
    assert "missing.json: No such file or directory" in result.stderr
    assert "empty: The folder holds no" in result.stderr
    with serving(database) as api:
        assert api.links() == ["t1>t2", "t4>t5"]


def test_import_and_rebuild_run_beside_a_server(api, tmp_path):
    (tmp_path / "events.jsonl").write_text(lines(*map(step, range(800))))
    sent = 0

    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(catchment, "import", tmp_path / "events.jsonl", "--database", api.database)
        while not importing.done():
            sent += 1
            api.send(run(sent, "live", "copy", job="live"))

    assert importing.result().returncode == 0
    assert catchment("rebuild", "--database", api.database).returncode == 0
    assert api.job("job", "links { totalCount }") == {"links": {"totalCount": 800}}
    assert api.job("live", "runs { totalCount }") == {"runs": {"totalCount": sent}}


def test_the_pages_of_marquez_are_imported_with_their_nulls(database, tmp_path):
    def as_listed(event):
        unset = {"inputFacets": None, "outputFacets": None, "facets": dict.fromkeys(("schema", "description"))}
        sides = {side: [each | unset for each in event[side]] for side in ("inputs", "outputs")}
        of_run = event["run"] | {"facets": {"nominalTime": None, "parent": None}}
        return event | sides | {"run": of_run, "job": event["job"] | {"facets": {"sql": None}}, "schemaURL": None}

    for number, steps in enumerate([(3, 2), (1,), ()]):
        page = {"events": [as_listed(step(each)) for each in steps], "totalCount": 3}
        (tmp_path / f"page-{number}.json").write_text(json.dumps(page))

    result = catchment("import", tmp_path, "--database", database)

    assert (result.returncode, result.stdout) == (0, "Events imported: 3. Failed: 0.\n")
    assert "warning" not in result.stderr
    with serving(database) as api:
        assert api.links() == ["t1>t2", "t2>t3", "t3>t4"]
