from domain.instants import BEGINNING, Instant


class Stale(dict[int, Instant]):
    """The jobs whose flows must be derived again, each with the time to start from."""

    def note(self, job_id: int, since: Instant = BEGINNING) -> None:
        self[job_id] = min(since, self.get(job_id, since))
