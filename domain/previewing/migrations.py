"""The files of a folder: which have only moved, which are superseded, and which are migrations that have run."""

from collections.abc import Sequence

from domain.previewing.baseline import StoredJob
from domain.previewing.estate import Estate
from domain.previewing.jobs import ProposedJob
from domain.text import natural_order


def note_moved_files(jobs: Sequence[ProposedJob], retired: list[StoredJob], estate: Estate) -> None:
    """A new job takes the place of a retired one that has its SQL, or else its outputs."""
    for job in (each for each in jobs if each.stored is None and each.proposed.query):
        outputs = estate.ids(job.proposed.report.written())
        alike = [each for each in retired if each.query == job.proposed.query]
        for stored in (alike or [each for each in retired if outputs and each.outputs == outputs])[:1]:
            job.stored = stored
            retired.remove(stored)


class Views:
    """Of the files that define one view, the last by name counts."""

    def __init__(self, jobs: Sequence[ProposedJob], estate: Estate) -> None:
        files = sorted(filter(_is_file, jobs), key=lambda job: natural_order(job.name))
        self._last = {view: natural_order(job.name) for job in files for view in _views(job, estate)}

    def is_superseded(self, job: ProposedJob, view: int) -> bool:
        return view in self._last and _is_file(job) and natural_order(job.name) < self._last[view]


def is_past(job: ProposedJob, target: int, altering: Sequence[ProposedJob], estate: Estate) -> bool:
    """Whether the job wrote its target before those alter a table that it uses. A view goes on reading."""
    folder = job.name.rpartition("/")[0]
    later = (each for each in altering if natural_order(each.name) > natural_order(job.name))
    is_earlier = _is_file(job) and any(_is_file(each) and each.name.rpartition("/")[0] == folder for each in later)
    is_dropped = target in estate.tables and estate.tables[target].is_dropped
    return is_earlier and (is_dropped or target not in _views(job, estate))


def _is_file(job: ProposedJob) -> bool:
    sql = job.proposed.sql
    return bool(sql and sql.home and not sql.routine and "/" in job.name)


def _views(job: ProposedJob, estate: Estate) -> set[int]:
    names = (each for each in job.proposed.event.payload.names if each.key in job.proposed.report.outputs)
    return estate.ids(each.key for each in names if each.dataset_type and each.dataset_type[1] == "VIEW")
