"""The files of a folder: which have only moved, and what a later file has made void."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from domain import openlineage
from domain.history.names import name_key
from domain.previewing.baseline import StoredJob
from domain.previewing.estate import Estate
from domain.previewing.jobs import ProposedJob
from domain.text import run_order, series_of

# Unchanged files are not parsed, so this finds the routines that they drop.
_DROP = re.compile(
    r"""(?imx) (?: ^ | ; ) [ \t]* drop \s+ (?: function | proc | procedure ) \s+
    (?: if \s+ exists \s+ )? ( [^\s,;(]+ (?: \s* , \s* [^\s,;(]+ )* )"""
)


def note_moved_files(jobs: Sequence[ProposedJob], retired: list[StoredJob], estate: Estate) -> None:
    """A new job takes the place of a retired one that has its SQL, or else its outputs."""
    for job in (each for each in jobs if each.stored is None and each.proposed.query):
        outputs = estate.ids(job.proposed.report.written())
        alike = [each for each in retired if each.query == job.proposed.query]
        for stored in (alike or [each for each in retired if outputs and each.outputs == outputs])[:1]:
            job.stored = stored
            retired.remove(stored)


class Migrations:
    """Files run in the order of their names."""

    def __init__(self, jobs: Sequence[ProposedJob], estate: Estate) -> None:
        self._estate = estate
        scripts = sorted((job for job in jobs if job.proposed.is_script), key=_order)
        self._views = {job: _views(job, estate) for job in scripts}
        self._ended = {job: _ended_views(job.proposed.views, estate) for job in scripts}
        self._definers = {view: job for job in scripts for view in self._views[job] - self._ended[job]}
        # The views that the change takes away without naming them, with the jobs that define them.
        self.lost = {view: job for job in scripts for view in _newly_lost(job, estate)}
        self._droppers = defaultdict(list)
        for job in (each for each in scripts if not each.is_changed):
            for name in (each for listed in _DROP.findall(job.proposed.query or "") for each in listed.split(",")):
                self._droppers[_last_part(name)].append(job)

    def has_defined(self, job: ProposedJob | None, view: int) -> bool:
        """Whether the job's definition of the view is the one that holds before the change."""
        if job is None or job.stored is None or view not in self._views.get(job, ()):
            return False
        return view not in _ended_views(job.stored.views, self._estate)

    def is_superseded(self, job: ProposedJob, table: int) -> bool:
        """Whether a later file defines, drops or renames that view, or has dropped the routine that the job is."""
        if job not in self._views or self.lost.get(table) is job:
            return False
        later = [*self._droppers.get(job.routine, ()), *filter(None, [self._definers.get(table)])]
        return table in self._ended[job] or any(_order(each) > _order(job) for each in later)

    def has_run_before(self, job: ProposedJob, target: int, altering: Sequence[ProposedJob]) -> bool:
        """Whether the job's link is done with by the time that these migrations alter a table. A view's never is."""
        if job not in self._views or job.routine:
            return False
        series = series_of(job.name)
        later = (each for each in altering if _order(each) > _order(job))
        is_earlier = job in altering or (series is not None and series in (series_of(each.name) for each in later))
        return is_earlier and (target not in self._views[job] or self._estate.tables[target].is_dropped)


def _order(job: ProposedJob) -> str:
    """That of its file. A routine's job is named after the file, a colon and the routine."""
    return run_order(job.name.partition(".sql:")[0].removesuffix(".sql"))


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].strip('"`[] \t\n').lower()


def _views(job: ProposedJob, estate: Estate) -> set[int]:
    names = (each for each in job.proposed.event.payload.names if each.key in job.proposed.report.outputs)
    return estate.ids(each.key for each in names if each.dataset_type and each.dataset_type[1] == "VIEW")


def _ended_views(views: Sequence[openlineage.SqlPastView], estate: Estate) -> set[int]:
    names = {(each.namespace, name) for each in views for name in (each.name, *each.linked)}
    return _ids(names - {(each.namespace, each.today) for each in views}, estate)


def _newly_lost(job: ProposedJob, estate: Estate) -> set[int]:
    sides = (job.proposed.views, job.stored.views if job.stored else ())
    now, before = ({(each.namespace, each.lost) for each in views} for views in sides)
    return _ids(now - before, estate) & estate.known


def _ids(names: Iterable[tuple[str, str]], estate: Estate) -> set[int]:
    return estate.ids({name_key(*each) for each in names} & estate.names.keys())
