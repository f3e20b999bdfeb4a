from collections.abc import Iterable
from functools import lru_cache

from domain.keys import Key, key_of
from domain.naming.mappings import MappingScope
from domain.naming.names import address_of
from persistence.database import Transaction
from persistence.tables import namespaces


@lru_cache(maxsize=2_000)
def namespace_key(spelling: str) -> Key:
    return key_of(address_of(spelling).namespace)[:16]


async def save_namespaces(db: Transaction, scope: MappingScope, spellings: Iterable[str]) -> None:
    normal = {namespace_key(spelling): address_of(spelling).namespace for spelling in set(spellings)}
    await db.insert_new(namespaces, [{"scope": scope.name, "key": key, "name": name} for key, name in normal.items()])
