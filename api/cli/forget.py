"""`catchment forget`."""

import getpass
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any

from typer import BadParameter, Option

from api.cli.common import DEFAULT_DATABASE, DatabaseOption, existing, instant_of, with_database
from api.cli.rereading import finish_rereading, reread
from api.settings import Settings
from domain.catalog.entities import QualifiedName
from domain.events.cleaning import clean_name
from domain.forgetting.selection import Losses, Selection
from domain.instants import format_instant
from persistence.database import Database
from persistence.database.rereading import Purpose, Rereading
from persistence.upkeep.rereading.events import find_losses, with_names

_MOST_SHOWN = 20


def _choice(description: str, *names: str) -> Any:
    # A variable that was set for another command must not decide what is deleted.
    return Option(*names, help=description, allow_from_autoenv=False)


def forget_command(
    job_namespace: Annotated[str | None, _choice("The events of the jobs in this namespace.")] = None,
    job: Annotated[str | None, _choice("The events of the jobs with this name.")] = None,
    run: Annotated[str | None, _choice("The events with this run id.")] = None,
    sender: Annotated[
        str | None, _choice("The events from this token or person, or catchment-import, catchment-consume.")
    ] = None,
    after: Annotated[str | None, _choice("The events dated after this ISO 8601 date or time.")] = None,
    before: Annotated[str | None, _choice("The events dated before it.")] = None,
    dataset_namespace: Annotated[str | None, _choice("The namespace of --dataset.")] = None,
    dataset: Annotated[str | None, _choice("Every mention of this dataset, in place of whole events.")] = None,
    yes: Annotated[bool, _choice("Do it. Without this it only shows what would go.", "--yes")] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Remove the events that meet all the options, as if they had never come. It cannot be undone."""
    # Names were stored with their secrets blanked.
    selection = Selection(
        job_namespace=job_namespace and clean_name(job_namespace),
        job=job and clean_name(job),
        run=run and clean_name(run),
        sender=sender,
        after=None if after is None else instant_of(after, "--after"),
        before=None if before is None else instant_of(before, "--before"),
        dataset_namespace=dataset_namespace and clean_name(dataset_namespace),
        dataset=dataset and clean_name(dataset),
    )
    _check(selection)

    async def forget(opened: Database) -> None:
        # Without --yes only an upgrade is finished, since a rebuild or a forget could still be cancelled.
        if waiting := await finish_rereading(opened, Purpose if yes else [Purpose.UPGRADE]):
            print(f"A {waiting.value} is under way. To give it up: catchment rebuild --cancel")
        async with opened.reading() as snapshot:
            named = await with_names(snapshot, selection)
        losses = await find_losses(opened, named, Settings())
        if not losses.removed and not losses.changed:
            print("No stored event matches.")
            return
        _list("Names of the dataset", (_named(QualifiedName(*name[:2])) for name in named.names))
        _show(losses)
        if not yes:
            print("Nothing was forgotten. Add --yes to forget this for good.")
            return
        await reread(opened, Rereading(Purpose.FORGET, selection, _operator()))
        print("Forgotten.")

    with_database(existing(database), forget)


def _check(selection: Selection) -> None:
    given = set(selection.given)
    of_dataset = given & {"dataset", "dataset_namespace"}
    if not given:
        raise BadParameter(
            "say what to forget: --job-namespace, --job, --run, --sender, --after, --before or --dataset"
        )
    if of_dataset and (len(of_dataset) == 1 or given != of_dataset):
        raise BadParameter("it goes with --dataset-namespace, and with no other choice", param_hint="--dataset")
    # An empty value is most likely an unset shell variable.
    for name in (name for name in given if getattr(selection, name) == "" and not name.endswith("namespace")):
        raise BadParameter("it is empty", param_hint=f"--{name}")


def _show(losses: Losses) -> None:
    print(f"Events to remove: {losses.removed:,}. To change: {losses.changed:,}. Their runs: {losses.run_count:,}.")
    print(f"Dated from {format_instant(losses.first_at)} to {format_instant(losses.last_at)}.")
    _list("Sent by", (f"{sender or '(not known)'}: {count:,}" for sender, count in losses.by_sender.most_common()))
    _list("Of the jobs", (f"{_named(job)}: {count:,}" for job, count in losses.by_job.most_common()))
    _list("Jobs that no other event names", map(_named, losses.jobs_gone))
    _list("Datasets that no other event names", map(_named, losses.datasets_gone))


def _list(title: str, lines: Iterable[str]) -> None:
    if listed := list(lines):
        print(f"{title} ({len(listed):,}):")
        for line in listed[:_MOST_SHOWN]:
            # Names are producers' text, which must not reach the terminal as commands.
            print(f"  {line if line.isprintable() else ascii(line)}")
        if len(listed) > _MOST_SHOWN:
            print(f"  and {len(listed) - _MOST_SHOWN:,} more")


def _named(name: QualifiedName) -> str:
    return f"{name.namespace}  {name.name}"


def _operator() -> str:
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        return f"operator {getpass.getuser()}"
    return "operator"
