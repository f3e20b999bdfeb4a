from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from domain.errors import ForbiddenError
from domain.naming.names import address_of


class Role(Enum):
    VIEWER = "VIEWER"
    EDITOR = "EDITOR"
    PRODUCER = "PRODUCER"
    ADMIN = "ADMIN"


class Permission(Enum):
    READ = "READ"
    EDIT_VIRTUAL = "EDIT_VIRTUAL"
    INGEST = "INGEST"
    MANAGE = "MANAGE"


GRANTS = {
    Role.VIEWER: (Permission.READ,),
    Role.EDITOR: (Permission.READ, Permission.EDIT_VIRTUAL),
    Role.PRODUCER: (Permission.INGEST,),
    Role.ADMIN: tuple(Permission),
}
_WIDEST_FIRST = (Role.ADMIN, Role.EDITOR, Role.VIEWER, Role.PRODUCER)


class Scope(NamedTuple):
    """The namespaces that a token is held to, as globs."""

    jobs: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()

    def has_job(self, namespace: str) -> bool:
        return any(fnmatchcase(namespace, glob) for glob in self.jobs)

    def has_dataset(self, namespace: str) -> bool:
        """Compares normal forms, so that `postgres://ours@theirs` does not match `postgres://ours*`."""
        normal = address_of(namespace).namespace
        return any(fnmatchcase(normal, form) for glob in self.datasets for form in (glob, address_of(glob).namespace))


class Sender(NamedTuple):
    name: str
    # None if the sender may report anything.
    scope: Scope | None = None


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    other_roles: tuple[Role, ...] = ()
    scope: Scope | None = None

    @classmethod
    def with_roles(cls, name: str, roles: Collection[Role]) -> "Caller":
        """The caller is shown with the widest role, and has the permissions of them all."""
        widest, *others = sorted(roles, key=_WIDEST_FIRST.index)
        return cls(name, widest, tuple(others))

    @property
    def permissions(self) -> tuple[Permission, ...]:
        if not self.other_roles:
            return GRANTS[self.role]
        granted = {permission for role in (self.role, *self.other_roles) for permission in GRANTS[role]}
        return tuple(permission for permission in Permission if permission in granted)

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise ForbiddenError(f"The role {self.role.name} lacks the permission {permission.name}")
