"""The checks that an event must pass when it arrives. They are not repeated when a stored event is read again."""

from collections.abc import Iterator
from typing import Any

from domain.access import Scope, Sender
from domain.errors import ForbiddenError, InvalidInputError
from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.lazy_json import parse_rest
from domain.history.listings import LISTED_JOB
from domain.history.reports import LifecycleChange
from domain.instants import DAY, format_instant, now
from domain.json_values import value_at
from domain.keys import Key

# Clocks and time zones may be wrong by hours. An event from further ahead would outrank every real one until then.
_MOST_AHEAD = DAY


def admit(value: object, sender: Sender, decoder: Decoder) -> Event:
    if sender.scope and isinstance(value, dict):
        event = _decode_within_scope(value, sender, decoder)
    else:
        event = decoder.decode(value, sender)
    if event.at > (present := now()) + _MOST_AHEAD:
        raise InvalidInputError(
            f"eventTime: {format_instant(event.at)} is more than a day ahead of the server's clock, "
            f"which says {format_instant(present - present % 10**6)}"
        )
    return event


def _decode_within_scope(value: dict[str, Any], sender: Sender, decoder: Decoder) -> Event:
    """Holds a token to its own jobs, and to the datasets that it may write or describe. It may read any."""
    assert sender.scope is not None
    document = parse_rest(value)
    skipped = _leave_out_what_is_theirs(document, sender.scope)
    if sender.scope.datasets:
        outputs = document.get("outputs")
        described = [document.get("job"), document.get("dataset"), *(outputs if isinstance(outputs, list) else ())]
        _make_harmless([document.get("inputs"), *(value_at(each, "facets") for each in described)], sender.scope)
    if isinstance(sql := value_at(document, "job", "facets", "sql"), dict):
        # What the SQL writes or drops is known only once it is analysed.
        globs = list(sender.scope.datasets)
        sql |= {"catchment_writable": globs} if globs else {"catchment_keepsTables": True}
        # A routine's definition gives lineage to whoever calls it, so it is held to the token as a description is.
        if not sender.scope.has_dataset(str(value_at(sql, "catchment_home", "namespace"))):
            sql.pop("catchment_routine", None)
    event = decoder.decode(document, sender)
    event.report.warnings |= skipped

    names = {name.key: name for name in event.payload.names}
    is_job_event = bool(document.get("job"))
    if is_job_event:
        check_job(sender, event.jobs[0].namespace, "The job is")
    for listed in (job for job in event.jobs if event.inventory and LISTED_JOB + job.key in event.inventory.names):
        check_job(sender, listed.namespace, "A job of the event's inventory is")
    covered = value_at(document, "job", "facets", "catchment_scope", "namespace")
    if isinstance(covered, str) and not sender.scope.has_dataset(covered):
        raise ForbiddenError(
            f"The event's inventory covers {covered[:200]!r}. " + _held_to(sender, "dataset", sender.scope.datasets)
        )
    for verb, key in _changes(event, sender.scope) if is_job_event else _described(event):
        if not sender.scope.has_dataset(names[key].namespace):
            raise ForbiddenError(
                f"The event {verb} {names[key].name[:200]!r} in {names[key].namespace[:200]!r}. "
                + _held_to(sender, "dataset", sender.scope.datasets)
            )
    return event


def _make_harmless(value: object, scope: Scope) -> None:
    """A token may read anything, but a list of other teams' brokers must not make their clusters one."""
    if isinstance(value, dict) and isinstance(value.get("namespace"), str):
        value["namespace"] = scope.harmless(value["namespace"])
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _make_harmless(each, scope)


def check_job(sender: Sender, namespace: str, what: str) -> None:
    if sender.scope and not sender.scope.has_job(namespace):
        raise ForbiddenError(
            f"{what} in the namespace {namespace[:200]!r}. " + _held_to(sender, "job", sender.scope.jobs)
        )


def _held_to(sender: Sender, kind: str, globs: tuple[str, ...]) -> str:
    held = f"is held to the {kind} namespaces {', '.join(globs)}" if globs else f"has no {kind} namespace"
    return f"The token {sender.name!r} {held} (token create --{kind}-namespace)"


def _changes(event: Event, scope: Scope) -> Iterator[tuple[str, Key]]:
    """What a job's event does to datasets. A token without dataset namespaces may write any, and archive none."""
    for key, output in event.report.outputs.items():
        if output.change is LifecycleChange.DROP:
            yield "drops", key
        yield from (("renames", old) for old in output.renamed_from)
    if event.payload.inventory:
        # Whatever an inventory lists is archived once a later one leaves it out.
        yield from (("lists", key) for key in sorted(event.payload.inventory[1]) if not key.startswith(LISTED_JOB))
    if scope.datasets:
        yield from (("writes", key) for key in (*event.report.outputs, *sorted(event.report.trimmed)))
        yield from _other_names(event)


def _described(event: Event) -> Iterator[tuple[str, Key]]:
    # The dataset's own name is the first that is read.
    yield "describes", event.payload.names[0].key
    yield from (("renames", old) for output in event.report.outputs.values() for old in output.renamed_from)
    yield from _other_names(event)


def _other_names(event: Event) -> Iterator[tuple[str, Key]]:
    """Other names that the event affects. A symlink makes two names one asset, so it counts as describing both."""
    for name in event.payload.names:
        if name.facets or name.schemas:
            yield "describes", name.key
        yield from (("has a symlink to", key) for key in name.symlinks)


def _leave_out_what_is_theirs(document: dict[str, Any], scope: Scope) -> set[str]:
    """Removes the facets of other teams' inputs and parents, which producers send routinely. Returns warnings."""

    def is_theirs(ancestor: object) -> bool:
        return isinstance(ancestor, dict) and not scope.has_job(str(value_at(ancestor, "job", "namespace")))

    if isinstance(parent := value_at(document, "run", "facets", "parent"), dict):
        if is_theirs(parent):
            parent["catchment_foreign"] = True
        if is_theirs(parent.get("root")):
            del parent["root"]
    warnings = set()
    if isinstance(facets := value_at(document, "job", "facets"), dict) and is_theirs(facets.get("parent")):
        del facets["parent"]
        warnings.add("Skipped job.facets.parent: that job is outside the token's namespaces")
    inputs = document.get("inputs")
    for index, dataset in enumerate(inputs if isinstance(inputs, list) and scope.datasets else ()):
        if value_at(dataset, "facets") and not scope.has_dataset(str(value_at(dataset, "namespace"))):
            del dataset["facets"]
            warnings.add(f"Skipped inputs[{index}].facets: that dataset is outside the token's namespaces")
    return warnings
