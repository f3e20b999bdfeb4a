"""A virtual system that names its editors guards itself, its tables and the jobs into them."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum

from domain.access import Caller, Identity, Permission
from domain.catalog.entities import Asset, Column, Job, System
from domain.editing.problems import ErrorCode, check_limit, checked_name, quoted, rejection
from domain.editing.read_only import is_editable
from domain.editing.virtual import VirtualSystem
from domain.limits import Limits


class Action(Enum):
    EDIT = "EDIT"
    DELETE = "DELETE"
    RESTORE = "RESTORE"
    ANNOTATE = "ANNOTATE"
    LINK_INTO = "LINK_INTO"


def admits(guard: VirtualSystem | None, caller: Caller) -> bool:
    if guard is None or not guard.editors or Permission.MANAGE in caller.permissions:
        return True
    return not {each.folded for each in guard.editors}.isdisjoint(each.folded for each in caller.identities)


def check_admitted(guard: VirtualSystem | None, caller: Caller) -> None:
    if guard and not admits(guard, caller):
        message = f"Only the editors of {quoted(guard.name)}, and admins, change it, its tables and the jobs into them"
        raise rejection(ErrorCode.FORBIDDEN, message)


def checked_editors(given: Sequence[Identity], limits: Limits, *field: str) -> tuple[Identity, ...]:
    check_limit(limits, "max_page_size", len(given), "The number of editors", *field)
    kept: dict[Identity, Identity] = {}
    for position, (kind, name) in enumerate(given):
        editor = Identity(kind, checked_name(name, limits, *field, str(position), "name"))
        kept.setdefault(editor.folded, editor)
    return tuple(kept.values())


def allowed_actions(
    caller: Caller, entity: Asset | Column | Job | System, guard: VirtualSystem | None, fed: Iterable[VirtualSystem]
) -> Collection[Action]:
    """`fed` has the systems that a table's jobs lead into. Deleting the table would take those jobs along."""
    if Permission.EDIT_VIRTUAL not in caller.permissions or not admits(guard, caller):
        return []
    if isinstance(entity, Column):
        return [] if entity.asset.deleted else [Action.ANNOTATE]
    is_allowed = {
        Action.EDIT: is_editable(entity),
        Action.DELETE: is_editable(entity) and all(admits(each, caller) for each in fed),
        Action.RESTORE: entity.deleted,
        Action.ANNOTATE: not entity.deleted,
        Action.LINK_INTO: isinstance(entity, Asset) and not entity.deleted,
    }
    return [action for action in Action if is_allowed[action]]
