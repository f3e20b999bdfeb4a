"""Virtual entities as people saved them. A deleted one is kept, for views of the past."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec

from domain.access import Identity
from domain.catalog.entities import Asset, Job, System
from domain.catalog.ids import public_id
from domain.editing.problems import ErrorCode, checked_name, rejection, tidy
from domain.identity.assets import AssetKind
from domain.instants import Instant
from domain.keys import Key, key_of
from domain.limits import Limits
from domain.relations import Relation


class Virtual(msgspec.Struct, frozen=True, kw_only=True):
    # The type that readers see. Its ids are counted together with those of the real ones.
    model: ClassVar[type[Asset | Job | System]]

    id: int
    name: str
    description: str | None = None
    version: int = 0
    deleted_at: Instant | None = None

    @property
    def public_id(self) -> str:
        return public_id(self.model, self.id)

    def but(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)

    def updated(self, given: Mapping[str, str | None], limits: Limits) -> Self:
        """An omitted field stays, and null clears."""
        if given.get("kind"):
            raise rejection(ErrorCode.INVALID, "Only an asset has a kind", "input", "kind")
        return self.but(
            name=checked_name(given["name"], limits, "input", "name") if "name" in given else self.name,
            description=tidy(given.get("description", self.description)) or None,
        )

    def for_audit(self) -> dict[str, object]:
        return {"name": self.name, "description": self.description, "version": self.version}


class VirtualSystem(Virtual, frozen=True, kw_only=True):
    model = System

    # Without any, every editor may change it.
    editors: tuple[Identity, ...] = ()

    def for_audit(self) -> dict[str, object]:
        editors = [{"kind": each.kind.name, "name": each.name} for each in self.editors]
        return super().for_audit() | ({"editors": editors} if editors else {})


class VirtualAsset(Virtual, frozen=True, kw_only=True):
    model = Asset

    system_id: int | None = None
    kind: AssetKind = AssetKind.TABLE

    def updated(self, given: Mapping[str, Any], limits: Limits) -> Self:
        rest = {name: value for name, value in given.items() if name != "kind"}
        return super().updated(rest, limits).but(kind=given.get("kind") or self.kind)

    def for_audit(self) -> dict[str, object]:
        system = {"systemId": self.system_id and public_id(System, self.system_id)}
        return super().for_audit() | system | ({} if self.kind is AssetKind.TABLE else {"kind": self.kind.name})


class VirtualJob(Virtual, frozen=True, kw_only=True):
    model = Job

    author: str
    # Name ids, not asset ids, so that the job follows its ends through merges and splits.
    source_id: int
    target_id: int
    relations: tuple[Relation, ...] = ()

    @property
    def ends(self) -> tuple[int, int]:
        return self.source_id, self.target_id

    def for_audit(self) -> dict[str, object]:
        relations = [
            {
                "sourceColumn": each.source,
                "targetColumn": each.target or None,
                "type": each.type,
                "description": each.description or None,
            }
            for each in self.relations
        ]
        ends = {"sourceId": public_id(Asset, self.source_id), "targetId": public_id(Asset, self.target_id)}
        return super().for_audit() | ends | {"columnRelations": relations}


def audited(before: Virtual | None, after: Virtual) -> tuple[object, object]:
    """An audit entry's two sides. A deleted one is None, unless both are, as when a deleted table loses its system."""
    if before and before.deleted_at is not None and after.deleted_at is not None:
        return before.for_audit() | {"deleted": True}, after.for_audit() | {"deleted": True}
    was, became = (each.for_audit() if each and each.deleted_at is None else None for each in (before, after))
    return was, became


def virtual_key(number: int) -> Key:
    """No reported name has this key, so no event can reach a virtual entity."""
    return key_of("virtual", number)


def default_job_name(source: Asset, target: Asset) -> str:
    return f"{source.label[:100]} to {target.label[:100]}"
