"""When the links into a dropped table leave the graph."""

from itertools import pairwise

from tests.lineage.naive.currency import NEVER


def expiry_times(replay, archived_at):
    """For each current (job, source, target), when it counts as ended."""
    spans = list(ends_of_links(replay))
    current = [link for link, end in spans if end == NEVER]

    def readings(table):
        return [(link, end) for link, end in spans if link[1] == table != link[2]]

    def may_leave(job, _, table):
        if not (dropped_at := archived_at(table)):
            return False
        has_moved_on = table not in replay.last_written.get(job, {table})
        return has_moved_on or any(end > dropped_at for _, end in readings(table))

    times = {link: archived_at(link[2]) if may_leave(*link) else NEVER for link in current}
    for _ in current:
        for link in current:
            times[link] = max([times[link], *(times[each] if end == NEVER else end for each, end in readings(link[2]))])
    return times


def ends_of_links(replay):
    """Each (job, source, target) with the time at which a run ended it, once for each time that it held."""
    held = [(at, {(job, *link) for job in jobs for link in jobs[job]}) for at, jobs in replay.past.items()]
    for (_, before), (at, after) in pairwise([*held, (NEVER, set())]):
        yield from ((link, at) for link in before - after)


def last_change(replay, job, link):
    """A link does not end before the run that made it what it is."""
    today = replay.held[job][link]
    return max(
        at
        for (_, before), (at, _) in pairwise([("", {}), *replay.past.items()])
        if before.get(job, {}).get(link) != today
    )
