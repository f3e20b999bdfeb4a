from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from domain.errors import ForbiddenError
from domain.naming.installations import bears_on_others, short_form
from domain.naming.names import address_of
from domain.naming.namespaces import fits, members_of, normal_namespace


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
        forms = {normal_namespace(namespace, rewrites=rewrites)[0] for rewrites in (True, False)}
        return any(map(self._has_every_host, forms))

    def _has_every_host(self, namespace: str) -> bool:
        """A list joins its hosts, so `kafka://ours*` must not match `kafka://ours,theirs`."""
        is_listed = any(address_of(glob).namespace == namespace for glob in self.datasets)
        return is_listed or all(any(fits(host, glob) for glob in self.datasets) for host in members_of(namespace))

    def harmless(self, namespace: str) -> str:
        """Another team's namespace, in a form that joins or splits no installations."""
        normal = address_of(namespace).namespace
        return (
            short_form(normal)
            if self.datasets and bears_on_others(normal) and not self.has_dataset(namespace)
            else namespace
        )


class Sender(NamedTuple):
    name: str
    # None if the sender may report anything.
    scope: Scope | None = None


class IdentityKind(Enum):
    PERSON = "PERSON"
    TOKEN = "TOKEN"
    GROUP = "GROUP"


class Identity(NamedTuple):
    """The kind keeps a person who calls themselves `payments` from passing for that token or group."""

    kind: IdentityKind
    name: str

    @property
    def folded(self) -> "Identity":
        """A person's name is usually an email address, whose case means nothing."""
        return Identity(self.kind, self.name.lower()) if self.kind is IdentityKind.PERSON else self


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    other_roles: tuple[Role, ...] = ()
    scope: Scope | None = None
    kind: IdentityKind = IdentityKind.TOKEN
    groups: tuple[str, ...] = ()
    # What editors must call it, where `name` could be anyone's.
    proven_name: str | None = None

    @classmethod
    def person(cls, name: str, proven_name: str, roles: Collection[Role], groups: Collection[str]) -> "Caller":
        """The caller is shown with the widest role, and has the permissions of them all."""
        widest, *others = sorted(roles, key=_WIDEST_FIRST.index)
        return cls(name, widest, tuple(others), None, IdentityKind.PERSON, tuple(dict.fromkeys(groups)), proven_name)

    @property
    def identities(self) -> list[Identity]:
        """Its own, then those of its groups."""
        own = Identity(self.kind, self.proven_name or self.name)
        return [own, *(Identity(IdentityKind.GROUP, each) for each in self.groups)]

    @property
    def permissions(self) -> tuple[Permission, ...]:
        if not self.other_roles:
            return GRANTS[self.role]
        granted = {permission for role in (self.role, *self.other_roles) for permission in GRANTS[role]}
        return tuple(permission for permission in Permission if permission in granted)

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise ForbiddenError(f"The role {self.role.name} lacks the permission {permission.name}")
