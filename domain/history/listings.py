"""What an inventory says of jobs. Each statement is kept as one more entry among the keys of its datasets."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from domain.history.jobs import job_key
from domain.keys import Key, encode

# Every entry about jobs begins with this. Followed by a job's key, it lists that job.
LISTED_JOB = "job"
_OUTPUT, _COVER = f"{LISTED_JOB} writes ", f"{LISTED_JOB}s under "


class ListedOutput(NamedTuple):
    job: Key
    name: Key

    @property
    def entry(self) -> str:
        return f"{_OUTPUT}{self.job} {self.name}"


class Cover(NamedTuple):
    """The jobs whose names begin alike, as far as they use the tables of one namespace."""

    job_namespace: str
    job_prefix: str
    namespace: str

    @property
    def entry(self) -> str:
        return _COVER + encode(self).decode()


class Listing:
    """The outputs that a project's jobs have, and the jobs that it speaks for whether or not it ever listed them."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self.outputs: set[ListedOutput] = set()
        self.covers: list[Cover] = []
        for entry in entries:
            if entry.startswith(_OUTPUT):
                self.outputs.add(ListedOutput(*entry.removeprefix(_OUTPUT).split()))
            elif entry.startswith(_COVER):
                self.covers.append(msgspec.json.decode(entry.removeprefix(_COVER), type=Cover))
        self.jobs = {each.job for each in self.outputs}

    def namespaces_of(self, job_namespace: str, job_name: str) -> set[str]:
        """Those in which it speaks for this job."""
        fitting = (each for each in self.covers if self._fits(each.job_prefix, job_name))
        return {each.namespace for each in fitting if each.job_namespace == job_namespace}

    def _fits(self, prefix: str, job_name: str) -> bool:
        return job_name.startswith(prefix)


class WideListing(Listing):
    """Also speaks for the jobs of its packages in every other schema. A dbt prefix ends in the package."""

    def _fits(self, prefix: str, job_name: str) -> bool:
        return f".{prefix[:-1].rpartition('.')[2]}." in job_name


def listed_output(job_namespace: str, job_name: str, name: Key) -> str:
    return ListedOutput(job_key(job_namespace, job_name), name).entry


def lists_outputs(entries: Iterable[str]) -> bool:
    return any(entry.startswith((_OUTPUT, _COVER)) for entry in entries)
