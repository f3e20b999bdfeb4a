from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec
import zstandard
from sqlalchemy import select

from domain.keys import Key, encode, key_of_bytes
from persistence.tables import blobs
from persistence.transaction import Transaction

T = TypeVar("T")


def as_text(value: object) -> str:
    return encode(value).decode()


async def save_blobs(db: Transaction, contents: Mapping[Key, bytes]) -> None:
    known = set(await db.values(select(blobs.c.key).where(db.among(blobs.c.key, contents))))
    compress = zstandard.ZstdCompressor().compress
    await db.insert(blobs, [{"key": key, "body": compress(contents[key])} for key in contents.keys() - known])


async def save_blob(db: Transaction, value: object) -> Key:
    content = encode(value)
    key = key_of_bytes(content)
    await save_blobs(db, {key: content})
    return key


async def load_blobs(db: Transaction, keys: Collection[Key], shape: type[T]) -> dict[Key, T]:
    decompress = zstandard.ZstdDecompressor().decompress
    bodies = await db.pairs(select(blobs).where(db.among(blobs.c.key, keys))) if keys else {}
    return {key: msgspec.json.decode(decompress(body), type=shape, strict=False) for key, body in bodies.items()}
