"""The normal form of a name: two spellings with one normal form are one asset."""

import re
from functools import lru_cache
from typing import NamedTuple

from domain.identity.technologies import BY_SCHEME, PathSegment, Technology, TechnologyKind
from domain.keys import Key, key_of

_URL = re.compile(r"(?:jdbc:)?([a-z][a-z0-9+.\-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_BROKER_PROTOCOL = re.compile(r"(^|,)\s*\w+://")
_AUTHORITY = re.compile(r"[^/?;]*")
_PORT = re.compile(r":\d+$")
_PARTITION = re.compile(r"(?:^|/)[^/=]+=[^/=]+(?:/|$)")


class Address(NamedTuple):
    """A namespace in its normal form."""

    namespace: str
    technology: Technology | None

    @property
    def kind(self) -> TechnologyKind:
        return self.technology.kind if self.technology else TechnologyKind.OTHER

    def label(self, name: str) -> str:
        parts = self.technology.parts(name) if self.technology else None
        return parts[-1] if parts else name

    def path(self, name: str) -> list[PathSegment]:
        return self.technology.path(name) if self.technology else [PathSegment("Dataset", name)]


class NormalName(NamedTuple):
    address: Address
    name: str

    @property
    def key(self) -> Key:
        return key_of(self.address.namespace, self.name)

    def folders(self) -> list["NormalName"]:
        """The storage paths above this one, outermost first."""
        if self.address.kind is not TechnologyKind.STORAGE or not self.name:
            return []
        slashes = [0, *(slash.start() for slash in re.finditer("/", self.name) if slash.start())]
        return [NormalName(self.address, self.name[:slash]) for slash in slashes]


@lru_cache(maxsize=2_000)
def address_of(namespace: str) -> Address:
    url = _URL.fullmatch(namespace)
    if not url:
        return _bare_address(namespace.rstrip("/"))
    technology = BY_SCHEME.get(url[1].lower())
    scheme = technology.schemes[0] if technology else url[1].lower()
    rest = _BROKER_PROTOCOL.sub(r"\1", url[2])
    authority = _AUTHORITY.findall(rest)[0]
    path = rest[len(authority) :].rstrip("/")
    if not authority:
        return Address(f"{scheme}:{path}" if path else scheme, technology)
    user, _, hosts = authority.lower().rpartition("@")
    # Azure storage names its container where other URLs name a user.
    container = f"{user}@" if user and scheme in ("abfss", "wasbs") else ""
    port = technology.default_port if technology else None
    brokers = {_with_port(host.strip(), port) for host in hosts.split(",") if host.strip()}
    return Address(f"{scheme}://{container}{','.join(sorted(brokers))}{path}", technology)


def _bare_address(namespace: str) -> Address:
    """A namespace that is no URL: `bigquery`, `file:/dir`, an ARN or free text."""
    for scheme, technology in BY_SCHEME.items():
        rest = namespace[len(scheme) :]
        if namespace[: len(scheme)].lower() == scheme and rest[:1] in ("", ":"):
            return Address(technology.schemes[0] + rest.removesuffix(":"), technology)
    return Address(namespace, None)


def _with_port(host: str, default: int | None) -> str:
    return host if default is None or _PORT.search(host) else f"{host}:{default}"


def without_partition(namespace: str, name: str) -> str:
    """A storage path up to its first `key=value` segment."""
    partition = address_of(namespace).kind is TechnologyKind.STORAGE and _PARTITION.search(name)
    return (name[: partition.start()] or "/") if partition else name


def normalise(namespace: str, name: str) -> NormalName:
    address = address_of(namespace)
    name = without_partition(namespace, name).rstrip("/")
    if address.technology and address.technology.object_keys:
        name = name.lstrip("/")
    if address.technology and not address.technology.case_sensitive:
        name = name.lower()
    return NormalName(address, name)


def is_job_local(name: str) -> bool:
    """Flink's in-memory catalog lives and dies with one job."""
    return name.startswith("default_catalog.")
