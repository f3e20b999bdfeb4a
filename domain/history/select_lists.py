"""Puts in order the select lists that several analyses gave one table."""

from collections.abc import Iterable, Sequence

from domain.history.names import SelectList
from domain.instants import Instant


def interruptions(own: SelectList, all_lists: Iterable[SelectList]) -> set[Instant]:
    """When the last run with other columns began, for each such list that came between the runs of this one."""
    return {each.last_at for each in all_lists if each.key != own.key and own.first_at < each.last_at < own.last_at}


def resumed(own: SelectList, returns: Iterable[tuple[Instant, Instant, Instant]]) -> list[SelectList]:
    """Cuts a list at its interruptions. Each return has the time of one, and the start and end of the next own run."""
    pieces = [own]
    for interrupted_at, first_at, known_at in sorted(returns):
        if pieces[-1].first_at < interrupted_at:
            pieces[-1:] = [
                pieces[-1]._replace(last_at=interrupted_at - 1),
                own._replace(first_at=first_at, known_at=known_at),
            ]
    return pieces


def in_order(lists: Sequence[SelectList]) -> tuple[SelectList, ...]:
    """Joins those in a row that are the same, as when the SQL changes each day and the columns do not."""
    joined: list[SelectList] = []
    for each in sorted(lists, key=lambda each: (each.first_at, each)):
        if joined and (joined[-1].key, joined[-1].is_literal) == (each.key, each.is_literal):
            held = joined[-1]
            joined[-1] = held._replace(
                last_at=max(held.last_at, each.last_at), known_at=min(held.known_at, each.known_at)
            )
        else:
            joined.append(each)
    return tuple(joined)
