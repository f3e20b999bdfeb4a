import threading
from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec
import zstandard

from domain.keys import Blobs, Key, encode
from persistence.tables import blobs
from persistence.transaction import Transaction

T = TypeVar("T")

# Those of zstandard must not be shared between threads.
_of_thread = threading.local()


def compress(content: bytes) -> bytes:
    if not hasattr(_of_thread, "compressor"):
        _of_thread.compressor = zstandard.ZstdCompressor(level=1)
    return bytes(_of_thread.compressor.compress(content))


def as_text(value: object) -> str:
    return encode(value).decode()


async def save_blobs(db: Transaction, contents: Mapping[Key, bytes]) -> None:
    await db.insert(blobs, [{"key": key, "body": compress(contents[key])} for key in await db.missing(blobs, contents)])


async def save_blob(db: Transaction, value: object) -> Key:
    contents = Blobs()
    key = contents.add(value)
    await save_blobs(db, contents)
    return key


async def load_blobs(db: Transaction, keys: Collection[Key], shape: type[T]) -> dict[Key, T]:
    rows, decompress = await db.with_keys(blobs, keys), zstandard.ZstdDecompressor().decompress
    return {key: msgspec.json.decode(decompress(body), type=shape, strict=False) for key, body in rows}
