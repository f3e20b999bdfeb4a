"""A simulated warehouse whose definition changes from day to day, and the events that dbt and Airflow send for it."""

from dataclasses import dataclass, replace
from itertools import count

from tests.support import events as make
from tests.support.events import DAY

RAW = ["raw1", "raw2", "raw3", "raw4"]


@dataclass(frozen=True)
class Task:
    name: str
    target: str
    sources: tuple[str, ...]
    is_model: bool
    # It loads its target through a staging table with the day in its name, and drops that afterwards.
    stages: bool = False


class Pipeline:
    def __init__(self, rng, first_minute):
        self.rng, self._first_minute, self._numbers = rng, first_minute, count()
        self.tasks, self.deleted, self.day = {}, {}, 0
        for _ in range(6):
            self.add()

    def minute(self, offset=0):
        return self._first_minute + self.day * DAY + offset

    def links(self, tasks):
        """`tasks` has each task with the day on which it last ran."""
        return {
            f"{source}>{target}"
            for task, day in tasks
            for stage in [f"{task.target}_{day}" if task.stages else None]
            for source, target in [*((each, stage or task.target) for each in task.sources), (stage, task.target)]
            if source
        }

    def add(self):
        number, is_model = next(self._numbers), self.rng.random() < 0.5
        task = Task(f"task{number}", f"t{number:03}", (), is_model, not is_model and self.rng.random() < 0.4)
        self.tasks[task.target] = replace(task, sources=self._sources(task))

    def rewire(self, task):
        self.tasks[task.target] = replace(task, sources=self._sources(task))

    def rename(self, task):
        """It may read other tables too, and move between Airflow and dbt."""
        is_model = not task.stages and self.rng.random() < 0.5
        self.rewire(replace(task, name=f"task{next(self._numbers)}", is_model=is_model))

    def delete(self, task):
        self.deleted[self.tasks.pop(task.target)] = self.day - 1

    def night(self, failing=None):
        """The day's runs, each table after those that it reads."""
        for position, task in enumerate(sorted(self.tasks.values(), key=lambda task: task.target)):
            if task == failing:
                yield from self.run(replace(task, sources=(*task.sources, "typo")), 10 * position, state="FAIL")
            yield from self.run(task, 10 * position + 5)

    def run(self, task, offset, state="COMPLETE", days_back=0):
        minute, run_id = self.minute(offset), f"run-{next(self._numbers)}"
        if task.is_model:
            yield from self._model_run(task, minute, run_id, state)
            return
        parent = make.under(f"dag-{self.day}-{days_back}", "dag") | make.nominal(self.minute() - days_back * DAY)
        stage = f"{task.target}_{self.day}"
        reload = f"TRUNCATE {task.target}; INSERT INTO {task.target} (x) "
        parts = [("", task.sources, task.target, reload + _select(task.sources))]
        if days_back:
            parts = [("", task.sources, task.target, f"INSERT INTO {task.target} (x) {_select(task.sources)}")]
        elif task.stages:
            parts = [
                (".stage", task.sources, stage, f"CREATE TABLE {stage} AS {_select(task.sources)}"),
                ("", (stage,), task.target, reload + _select([stage])),
                (".tidy", (), stage, f"DROP TABLE {stage}"),
            ]
        for step, (suffix, sources, target, query) in enumerate(parts if state == "COMPLETE" else parts[:1]):
            facets = make.sent_by("AIRFLOW", "TASK") | make.sql(query)
            for lag, event_type in ((0, "START"), (0.5, state)):
                job, at = f"dag.{task.name}{suffix}", minute + step + lag
                yield make.run(at, _listed(sources), target, event_type, job, run_id + suffix, parent, **facets)

    def _model_run(self, task, minute, run_id, state):
        unique_id = f"model.shop.{task.name}"
        job = self.rng.choice([f"shop.public.shop.{task.name}", f"shop.public.shop.{task.name}.build.run", unique_id])
        facets = make.sent_by("DBT", "MODEL")
        facets["dbt_node"] = {"unique_id": unique_id, "database": "shop", "schema": "public"}
        if job == unique_id:
            built = make.sql(f"create table shop.public.{task.target}__dbt_tmp as ({_select(task.sources)})")
            statement = built | make.sent_by("DBT", "SQL")
            yield make.run(
                minute + 0.2, "", "", state, f"{job}.sql.1", f"{run_id}.1", make.under(run_id, job), **statement
            )
        else:
            facets |= make.sql(_select(task.sources))
        outputs = [make.table(task.target, dbt_model={"config": {"materialized": "table"}})]
        for lag, event_type in ((0, "START"), (0.5, state)):
            yield make.run(minute + lag, _listed(task.sources), outputs, event_type, job, run_id, **facets)

    def _sources(self, task):
        earlier = [target for target in self.tasks if target < task.target]
        return tuple(sorted(self.rng.sample(RAW + earlier, self.rng.randint(1, 2))))


def _select(sources):
    return " UNION ALL ".join(f"SELECT x FROM shop.public.{source}" for source in sources)


def _listed(sources):
    """A producer does not list a table that does not exist."""
    return " ".join(source for source in sources if source != "typo")
