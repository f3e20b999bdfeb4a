"""Content keys: equal content has one key, however long it is."""

from hashlib import sha256

import msgspec

Key = str

encode = msgspec.json.Encoder(order="deterministic").encode


def key_of_bytes(content: bytes) -> Key:
    return sha256(content).hexdigest()[:32]


def key_of(*parts: object) -> Key:
    return key_of_bytes(encode(parts))


class Blobs(dict[Key, bytes]):
    """Contents by their keys."""

    def add(self, value: object) -> Key:
        content = encode(value)
        self[key := key_of_bytes(content)] = content
        return key
