from domain.json_values import value_at
from domain.producers.base import Producer, RawFacets


class Airflow(Producer):
    # One mapped task may be cleared and run again days after the others.
    runs_workflows = True

    def task_index(self, run_facets: RawFacets) -> int | None:
        index = value_at(run_facets, "airflow", "taskInstance", "map_index")
        return index if isinstance(index, int) and 0 <= index < 2**31 else None
