"""Mappings say which technology and which installation a namespace stands for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache
from typing import NamedTuple

from domain.naming.built_in import BARE_SCHEMES, BY_INTEGRATION, DATA_TECHNOLOGIES, TOOLS
from domain.naming.names import Address, Location, NormalName, address_of, location_of, normal_scheme
from domain.naming.technologies import PathSegment, Technology, TechnologyKind


class MappingScope(Enum):
    DATASET = "DATASET"
    JOB = "JOB"


class NamespaceMatch(Enum):
    EXACT = "EXACT"
    PREFIX = "PREFIX"


class SourceAddress(NamedTuple):
    # If the host is written with a scheme, it matches only that scheme.
    host: str
    port: int | None


@dataclass(frozen=True)
class DataSource:
    id: int
    name: str
    technology_id: str | None
    addresses: tuple[SourceAddress, ...]


@dataclass(frozen=True)
class MappingRule:
    id: str
    scope: MappingScope
    match: NamespaceMatch
    namespace: str
    technology_id: str
    data_source_id: int | None = None
    built_in: bool = False

    @cached_property
    def pattern(self) -> str:
        """Its namespace in normal form. A prefix may end anywhere, so it gets no port."""
        if self.match is NamespaceMatch.EXACT:
            return address_of(self.namespace).namespace
        scheme, separator, rest = self.namespace.partition("://")
        host, slash, path = rest.partition("/")
        normal = f"{normal_scheme(scheme.lower().removeprefix('jdbc:'))}://{host.lower()}{slash}{path}"
        return normal if separator else self.namespace

    @property
    def condition(self) -> tuple[MappingScope, NamespaceMatch, str]:
        return self.scope, self.match, self.pattern


class Resolution(NamedTuple):
    rule: MappingRule | None
    address: Address


MappingItem = Technology | DataSource | MappingRule


def _built_in_rules() -> Iterator[MappingRule]:
    def rule(scope: MappingScope, match: NamespaceMatch, namespace: str, technology: Technology) -> MappingRule:
        rule_id = "-".join([scope.name, match.name, namespace.rstrip(":/")]).lower()
        return MappingRule(rule_id, scope, match, namespace, technology.id, built_in=True)

    for scope, technologies in ((MappingScope.DATASET, DATA_TECHNOLOGIES), (MappingScope.JOB, TOOLS)):
        for technology in technologies:
            scheme = technology.schemes[0]
            if scheme in BARE_SCHEMES or scope is MappingScope.JOB:
                yield rule(scope, NamespaceMatch.EXACT, scheme, technology)
            yield rule(scope, NamespaceMatch.PREFIX, scheme + (":" if ":" in scheme else "://"), technology)


_BUILT_IN = (*DATA_TECHNOLOGIES, *TOOLS, *_built_in_rules())


class Mappings:
    """The built-in technologies and rules, with those that people made."""

    def __init__(self, custom: Iterable[MappingItem] = ()) -> None:
        self.custom = tuple(custom)
        everything = (*_BUILT_IN, *self.custom)
        self.technologies = {each.id: each for each in everything if isinstance(each, Technology)}
        self.data_sources = {each.id: each for each in everything if isinstance(each, DataSource)}
        self.rules = {each.id: each for each in everything if isinstance(each, MappingRule)}
        # Of two with one condition, the later is kept: a user's over a built-in one, and a draft over both.
        self._by_condition = {rule.condition: rule for rule in self.rules.values()}
        self._prefixes = sorted(
            (rule for rule in self._by_condition.values() if rule.match is NamespaceMatch.PREFIX),
            key=lambda rule: -len(rule.pattern),
        )
        self._by_host = defaultdict(list)
        for source in self.data_sources.values():
            for address in source.addresses:
                listed = location_of(address.host)
                self._by_host[listed.hosts[0].name].append((listed.scheme, address.port, source))
        self.resolve = lru_cache(maxsize=2_000)(self._resolve)

    def address(self, namespace: str) -> Address:
        return self.resolve(MappingScope.DATASET, namespace).address

    def normalise(self, namespace: str, name: str) -> NormalName:
        return self.address(namespace).normalise(name)

    def path(self, scope: MappingScope, namespace: str, name: str, integration: str = "") -> list[PathSegment]:
        address = self.resolve(scope, namespace, integration).address
        return address.path(name, "Job") if scope is MappingScope.JOB else address.path(address.without_partition(name))

    def _resolve(self, scope: MappingScope, namespace: str, integration: str = "") -> Resolution:
        plain = address_of(namespace)
        location = location_of(plain.namespace)
        rule = self._rule(scope, plain, location)
        # A Spark job that Airflow starts may keep Airflow's namespace, so its jobType facet beats a built-in rule.
        if (tool := BY_INTEGRATION.get(integration)) and (rule is None or rule.built_in):
            rule = self.rules[f"job-exact-{tool.schemes[0]}"]
        technology = self.technologies[rule.technology_id] if rule else None
        listing = self._source_at(location, technology)
        source = self.data_sources[rule.data_source_id] if rule and rule.data_source_id else listing
        if source is None:
            return Resolution(rule, replace(plain, technology=technology))

        technology = technology or self.technologies.get(source.technology_id or "")
        address = Address("", plain.namespace, technology, source.id)
        # A topic is never the table of the same name, though both be on localhost.
        family = address.kind.name if address.kind in (TechnologyKind.MESSAGING, TechnologyKind.STORAGE) else ""
        if rule and rule.data_source_id and rule.match is NamespaceMatch.EXACT:
            within = ("", "", "")
        else:
            # A rule that puts all buckets into one data source does not make them one bucket.
            bucket = address.root if source is not listing and technology and technology.root == "host" else ""
            within = (bucket, location.container, location.path)
        # No namespace holds a NUL, so this realm cannot equal a namespace.
        return Resolution(rule, replace(address, realm="\0".join([str(source.id), family, *within])))

    def _rule(self, scope: MappingScope, plain: Address, location: Location) -> MappingRule | None:
        if exact := self._by_condition.get((scope, NamespaceMatch.EXACT, plain.namespace)):
            return exact
        forms = [f"{plain.namespace}/"]
        if "://" in plain.namespace and len(location.hosts) > 1:
            forms += [f"{location.scheme}://{host.name}:{host.port or ''}" for host in location.hosts]
        elif "://" not in plain.namespace and plain.technology:
            # A built-in scheme may come without its slashes, as in `dbfs` and `file:/data`.
            rest = plain.namespace[len(location.scheme) + 1 :]
            forms += [f"{location.scheme}://{rest}/", f"{location.scheme}:{rest}/"]
        matching = (rule for rule in self._prefixes if any(form.startswith(rule.pattern) for form in forms))
        return next((rule for rule in matching if rule.scope is scope), None)

    def _source_at(self, location: Location, technology: Technology | None) -> DataSource | None:
        """The data source that lists one of the hosts. Of several, the one with the most specific address wins."""
        candidates = [
            ((port is None, not scheme, source.technology_id is None, source.id), source)
            for host in location.hosts
            for scheme, port, source in self._by_host.get(host.name, ())
            if scheme in ("", location.scheme) and port in (None, host.port) and self.suits(source, technology)
        ]
        return min(candidates, key=lambda each: each[0])[1] if candidates else None

    def suits(self, source: DataSource, technology: Technology | None) -> bool:
        """Whether the data source may be of this technology. The branches of a technology count as one."""
        own = self.technologies.get(source.technology_id or "")
        return own is None or technology is None or own.name.casefold() == technology.name.casefold()


BUILT_IN = Mappings()
