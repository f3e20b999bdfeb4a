from dataclasses import dataclass
from enum import Enum

from domain.errors import ForbiddenError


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


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    @property
    def permissions(self) -> tuple[Permission, ...]:
        return GRANTS[self.role]

    def require(self, permission: Permission) -> None:
        if permission not in self.permissions:
            raise ForbiddenError(f"The role {self.role.name} lacks the permission {permission.name}")
