"""A small ETL that stamps lineage keys on its rows, and reports each step through OpenLineage.

    pip install openlineage-python
    OPENLINEAGE_URL=http://localhost:8000 OPENLINEAGE_API_KEY=TOKEN python etl.py warehouse.db

Three sources take different routes through three transformations into one table. Pass a row's SourceSystemID,
TransformationID and BatchID to `recordOrigin` to trace it back.
"""

import csv
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import (
    input_statistics_input_dataset,
    output_statistics_output_dataset,
    parent_run,
    tags_dataset,
    tags_run,
)
from openlineage.client.uuid import generate_new_uuid

Rows = list[dict[str, str]]
Name = tuple[str, str]

JOBS = "employees-etl"
HERE = Path(__file__).resolve().parent


def trim(rows: Rows) -> Rows:
    return [{column: value.strip() for column, value in row.items()} for row in rows]


def drop_incomplete(rows: Rows) -> Rows:
    return [row for row in rows if all(row.values())]


def deduplicate(rows: Rows) -> Rows:
    return list({row["badge"]: row for row in rows}.values())


def read_database(script: str) -> Rows:
    """Stands in for a live database."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        database.executescript((HERE / script).read_text())
        return [dict(row) for row in database.execute("SELECT badge, department FROM employees")]


def read_file(name: str) -> Rows:
    return list(csv.DictReader((HERE / name).read_text().splitlines()))


# For each SourceSystemID: its dataset, its rows and its route.
SOURCES: dict[str, tuple[Name, Rows, list[Callable[[Rows], Rows]]]] = {
    "HR": (("mysql://hr:3306", "hr.employees"), read_database("hr.sql"), [trim]),
    "PLANT": (("mysql://plant:3306", "plant.employees"), read_database("plant.sql"), [drop_incomplete, deduplicate]),
    "AGENCY": (("file", str(HERE / "agency.csv")), read_file("agency.csv"), [trim, drop_incomplete, deduplicate]),
}


class Pipeline:
    def __init__(self, warehouse: Path) -> None:
        self.client = OpenLineageClient()
        self.namespace = f"sqlite://{warehouse.resolve()}"
        self.database = sqlite3.connect(warehouse)
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS employees (badge, department, SourceSystemID, TransformationID, BatchID)"
        )
        self.batch_id = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        tags = tags_run.TagsRunFacet([tags_run.TagsRunFacetFields("batchId", self.batch_id)])
        self.batch = Run(str(generate_new_uuid()), {"tags": tags})

    def run(self) -> None:
        with self.reported("employees", self.batch, [], []):
            for source_id, (name, rows, route) in SOURCES.items():
                self.load(source_id, name, rows, route)
        self.database.commit()

    def load(self, source_id: str, name: Name, rows: Rows, route: list[Callable[[Rows], Rows]]) -> None:
        facets = {
            "tags": tags_dataset.TagsDatasetFacet([tags_dataset.TagsDatasetFacetFields("sourceSystemId", source_id)])
        }
        parent = parent_run.ParentRunFacet(parent_run.Run(self.batch.runId), parent_run.Job(JOBS, "employees"))
        for transform in route:
            step, is_last = transform.__name__, transform is route[-1]
            target = (self.namespace, "employees") if is_last else ("inmemory://", f"{source_id}.{step}")
            read = input_statistics_input_dataset.InputStatisticsInputDatasetFacet(rowCount=len(rows))
            source = InputDataset(*name, facets=facets, inputFacets={"inputStatistics": read})
            output = OutputDataset(*target)
            with self.reported(step, Run(str(generate_new_uuid()), {"parent": parent}), [source], [output]):
                rows = transform(rows)
                if is_last:
                    stamped = [(row["badge"], row["department"], source_id, step, self.batch_id) for row in rows]
                    self.database.executemany("INSERT INTO employees VALUES (?, ?, ?, ?, ?)", stamped)
                written = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=len(rows))
                output.outputFacets = {"outputStatistics": written}
            name, facets = target, {}

    @contextmanager
    def reported(self, job: str, run: Run, inputs: list[InputDataset], outputs: list[OutputDataset]) -> Iterator[None]:
        def emit(state: RunState) -> None:
            now = datetime.now(UTC).isoformat()
            self.client.emit(
                RunEvent(eventType=state, eventTime=now, run=run, job=Job(JOBS, job), inputs=inputs, outputs=outputs)
            )

        emit(RunState.START)
        try:
            yield
        except Exception:
            emit(RunState.FAIL)
            raise
        emit(RunState.COMPLETE)


if __name__ == "__main__":
    pipeline = Pipeline(Path(sys.argv[1] if sys.argv[1:] else "warehouse.db"))
    pipeline.run()
    print(f"Loaded batch {pipeline.batch_id}")
