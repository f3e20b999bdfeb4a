"""Content keys: equal content has one key, however long it is."""

from hashlib import sha256

import msgspec

Key = str

encode = msgspec.json.Encoder(order="deterministic").encode


def key_of_bytes(content: bytes) -> Key:
    return sha256(content).hexdigest()[:32]


def key_of(*parts: object) -> Key:
    return key_of_bytes(encode(parts))
