"""The normal form of a name: two spellings with one normal form are one asset."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from domain.keys import Key, key_of
from domain.naming.built_in import BY_SCHEME, OTHER_PORTS
from domain.naming.technologies import PathSegment, Technology, TechnologyKind

_URL = re.compile(r"(?:jdbc:)?([a-z][a-z0-9+.\-]*)://(.*)", re.IGNORECASE | re.DOTALL)
_BROKER_PROTOCOL = re.compile(r"(^|,)\s*\w+://")
_AUTHORITY = re.compile(r"[^/?;]*")
_PORT = re.compile(r":\d+$")
_HOST = re.compile(r"(?s)\A(.*?)(?::([0-9]{1,5}))?\Z")
_PARTITION = re.compile(r"(?:^|/)[^/=]+=[^/=]+(?:/|$)")
DBT_SCRATCH = re.compile(r"(?i)(?<=[^.])__dbt_(?:tmp\w*|backup)\Z")


class Host(NamedTuple):
    name: str
    port: int | None


class Location(NamedTuple):
    """The parts of a namespace. One that is no URL is a host, or else a built-in scheme with a path."""

    scheme: str
    container: str
    hosts: tuple[Host, ...]
    path: str


@dataclass(frozen=True)
class Address:
    """A namespace in its normal form, and what it stands for."""

    # Equal names in one realm are one asset. The realm is the namespace, unless a data source joins several.
    realm: str
    namespace: str = field(compare=False)
    technology: Technology | None = field(compare=False)
    data_source_id: int | None = field(default=None, compare=False)

    @property
    def kind(self) -> TechnologyKind:
        return self.technology.kind if self.technology else TechnologyKind.OTHER

    @property
    def root(self) -> str:
        """The bucket or the like that the namespace names."""
        location = location_of(self.namespace)
        hosts = ",".join(host.name for host in location.hosts)
        parts = {"host": hosts, "container": location.container, "path": location.path.rpartition("/")[2]}
        return parts[self.technology.root] if self.technology and self.technology.root else ""

    def path(self, name: str, whole_level: str = "Dataset") -> list[PathSegment]:
        if self.technology is None:
            return [PathSegment(whole_level, name)]
        root = self.technology.root and self.root
        return [*([PathSegment(self.technology.levels[0], root)] if root else ()), *self.technology.path(name)]

    def without_partition(self, name: str) -> str:
        """A storage path up to its first `key=value` segment, or the model that dbt builds in a scratch table."""
        if self.kind is not TechnologyKind.STORAGE:
            return DBT_SCRATCH.sub("", name) if "__" in name else name
        partition = _PARTITION.search(name)
        return (name[: partition.start()] or "/") if partition else name

    def normalise(self, name: str) -> "NormalName":
        name = self.without_partition(name).rstrip("/")
        if self.technology and self.technology.object_keys:
            name = name.lstrip("/")
        if self.technology and not self.technology.case_sensitive:
            name = name.lower()
        return NormalName(self, name)


class NormalName(NamedTuple):
    address: Address
    name: str

    @property
    def key(self) -> Key:
        return key_of(self.address.realm, self.name)

    def folders(self) -> list["NormalName"]:
        """The storage paths above this one, outermost first."""
        if self.address.kind is not TechnologyKind.STORAGE or not self.name:
            return []
        slashes = [0, *(slash.start() for slash in re.finditer("/", self.name) if slash.start())]
        return [NormalName(self.address, self.name[:slash]) for slash in slashes]


@lru_cache(maxsize=2_000)
def address_of(namespace: str) -> Address:
    """The address by the built-in rules, without users' mappings."""
    normal, technology = _normal_namespace(namespace)
    return Address(normal, normal, technology)


@lru_cache(maxsize=2_000)
def location_of(namespace: str) -> Location:
    url = _URL.fullmatch(namespace)
    if url is None and (technology := address_of(namespace).technology):
        scheme, path = technology.schemes[0], address_of(namespace).namespace.partition(":/")[2]
        return Location(scheme, "", (Host(namespace.partition(":/")[0].lower(), None),), path and f"/{path}")
    rest = url[2] if url else namespace
    authority = _AUTHORITY.findall(rest)[0]
    container, _, hosts = authority.lower().rpartition("@")
    split = (_HOST.findall(host.strip())[0] for host in hosts.split(",") if host.strip())
    found = tuple(Host(name, int(port) if port else None) for name, port in split)
    return Location(normal_scheme(url[1]) if url else "", container, found, rest[len(authority) :].rstrip("/"))


def normal_scheme(scheme: str) -> str:
    technology = BY_SCHEME.get(scheme.lower())
    return technology.schemes[0] if technology else scheme.lower()


def _normal_namespace(namespace: str) -> tuple[str, Technology | None]:
    url = _URL.fullmatch(namespace)
    if not url:
        return _bare_namespace(namespace.rstrip("/"))
    scheme = normal_scheme(url[1])
    technology = BY_SCHEME.get(scheme)
    rest = _BROKER_PROTOCOL.sub(r"\1", url[2])
    authority = _AUTHORITY.findall(rest)[0]
    path = rest[len(authority) :].rstrip("/")
    if not authority:
        return f"{scheme}:{path}" if path else scheme, technology
    user, _, hosts = authority.lower().rpartition("@")
    # Azure storage names its container where other URLs name a user.
    container = f"{user}@" if user and scheme in ("abfss", "wasbs") else ""
    port = technology.default_port if technology else OTHER_PORTS.get(scheme)
    brokers = {_with_port(host.strip(), port) for host in hosts.split(",") if host.strip()}
    return f"{scheme}://{container}{','.join(sorted(brokers))}{path}", technology


def _bare_namespace(namespace: str) -> tuple[str, Technology | None]:
    """A namespace that is no URL: `bigquery`, `file:/dir`, an ARN or free text."""
    for scheme, technology in BY_SCHEME.items():
        rest = namespace[len(scheme) :]
        if namespace[: len(scheme)].lower() == scheme and rest[:1] in ("", ":"):
            return technology.schemes[0] + rest.removesuffix(":"), technology
    return namespace, None


def _with_port(host: str, default: int | None) -> str:
    return host if default is None or _PORT.search(host) else f"{host}:{default}"


def normalise(namespace: str, name: str) -> NormalName:
    """By the built-in rules, without users' mappings."""
    return address_of(namespace).normalise(name)


def is_job_local(name: str) -> bool:
    """Flink's in-memory catalog lives and dies with one job."""
    return name.startswith("default_catalog.")
