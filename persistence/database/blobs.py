from collections.abc import Collection, Mapping
from functools import lru_cache
from threading import get_ident
from typing import TypeVar

import msgspec
import zstandard
from sqlalchemy import Table

from domain.keys import Blobs, Key, encode
from persistence.database.transaction import Transaction
from persistence.tables import blobs

T = TypeVar("T")

_SHORTEST_COMPRESSED = 1_000


def compress(content: bytes) -> bytes:
    return content if len(content) < _SHORTEST_COMPRESSED else _compressor(get_ident()).compress(content)


@lru_cache(maxsize=8)
def _compressor(_thread: int) -> zstandard.ZstdCompressor:
    """Making one costs as much as using it, and threads cannot share one."""
    return zstandard.ZstdCompressor(level=-1)


def decompress(body: bytes) -> bytes:
    return zstandard.decompress(body) if body.startswith(zstandard.FRAME_HEADER) else body


def as_text(value: object) -> str:
    return encode(value).decode()


async def lacking(db: Transaction, table: Table, keys: Collection[Key]) -> set[Key]:
    """Of payloads or blobs: those that are not stored, or that `prune` may be about to drop. Those go now."""
    stored = await db.by_key(table.c.key, keys, table.c.loose_at)
    loose = {key for key, since in stored.items() if since}
    await db.delete(table, [{"key": key} for key in loose])
    return loose.union(key for key in keys if key not in stored)


async def save_blobs(db: Transaction, contents: Mapping[Key, bytes]) -> None:
    keys = await lacking(db, blobs, contents)
    await db.insert(blobs, [{"key": key, "body": compress(contents[key])} for key in keys])
    db.saved_blobs.update(contents)


async def save_blob(db: Transaction, value: object) -> Key:
    contents = Blobs()
    key = contents.add(value)
    await save_blobs(db, contents)
    return key


async def load_blobs(db: Transaction, keys: Collection[Key], shape: type[T]) -> dict[Key, T]:
    decode = msgspec.json.Decoder(shape, strict=False).decode
    found = {key: decode(db.saved_blobs[key]) for key in keys if key in db.saved_blobs}
    rows = await db.where(blobs.c.key, [key for key in keys if key not in found], *blobs.c)
    return found | {row.key: decode(decompress(row.body)) for row in rows}
