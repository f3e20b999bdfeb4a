"""A go may have thousands of runs that each say something else. One more changes only its first step and its end."""

from collections.abc import Mapping, Sequence

from domain.history.pools import StepRun, digest_of, go_key, goes_of, later_steps, step_of_runs
from domain.history.runs import RunState
from domain.history.steps import Step
from domain.keys import Key


def with_new_tail(
    pool: Key, first: Step, unfinished: Sequence[StepRun], old: Mapping[Key, Step], tail: Sequence[StepRun]
) -> dict[Key, Step] | None:
    """The go's first step and those that replace `old`, or None if that takes its other runs.

    `tail` has all the pool's runs from some time on, and `unfinished` the go's earlier ones that have not completed.
    No step before that time may be of the same kind as one of `old` or `tail`, but for `first`.
    """
    tail = sorted(tail, key=lambda run: run[:2])
    kinds = {*(run.reports for run in tail), *(step.content.runs[0] for step in old.values())}
    if not tail or first.content.runs[0] in kinds or len(list(goes_of(pool, tail, began=first.at))) > 1:
        return None
    own = step_of_runs(tail)
    until = first.until or first.at
    if (own.until or own.at) < until or own.nominal != first.nominal or own.tiebreak < first.tiebreak:
        return None
    # At best, one of the earlier runs completed a write as late as any.
    best = tail[0]._replace(state=RunState.COMPLETED, writes=True, until=until)
    effects = {step_of_runs([*unfinished, *tail, *more]).effect for more in ([], [best])}
    if len(effects) > 1:
        return None
    key = go_key(pool, first.at)
    new = dict(later_steps(key, first, tail))
    rest = (first.content.rest or 0) - digest_of(old) + digest_of(new)
    content = first.content._replace(effect=effects.pop(), rest=rest)
    return new | {key: first._replace(content=content, until=own.until)}
