"""Mappings say which technology and which installation a namespace stands for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache
from typing import NamedTuple, get_args

from domain.naming.built_in import BARE_SCHEMES, BY_INTEGRATION, BY_SCHEME, DATA_TECHNOLOGIES, TOOLS
from domain.naming.installations import Installations
from domain.naming.name_rules import BUILT_IN_NAME_RULES, MappingScope, NameRule, Ruling, dataset_ruling, job_ruling
from domain.naming.names import Address, NormalName, address_of
from domain.naming.namespaces import Location, fits, location_of, members_of, normal_scheme, rewritten
from domain.naming.technologies import PathSegment, Technology, TechnologyKind

_SCHEMES = [technology.schemes[0] for technology in DATA_TECHNOLOGIES if ":" not in technology.schemes[0]]


class NamespaceMatch(Enum):
    EXACT = "EXACT"
    PREFIX = "PREFIX"


class SourceAddress(NamedTuple):
    # If the host is written with a scheme, it matches only that scheme.
    host: str
    port: int | None

    def meanings(self) -> Iterator[tuple[str, str, int | None, Technology | None]]:
        """Its scheme, host and port, and then what each technology that rewrites them makes of them."""
        typed = location_of(self.host)
        host = typed.hosts[0]._replace(port=self.port)
        yield typed.scheme, *host, None
        for scheme in [typed.scheme] if typed.scheme else _SCHEMES:
            spelled = Location(scheme, "", (host,), "")
            if (normal := rewritten(spelled)) != spelled and normal.hosts:
                port = self.port and location_of(address_of(str(spelled)).namespace).hosts[0].port
                yield normal.scheme, normal.hosts[0].name, port, BY_SCHEME.get(scheme)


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
        start = f"{normal_scheme(scheme.lower().removeprefix('jdbc:'))}://{host.lower()}"
        if (location := location_of(start)).hosts and (normal := rewritten(location)) != location:
            start = str(normal)
        return start + slash + path if separator else self.namespace

    @property
    def condition(self) -> tuple[MappingScope, NamespaceMatch, str]:
        return self.scope, self.match, self.pattern


class Resolution(NamedTuple):
    rule: MappingRule | None
    address: Address


MappingItem = Technology | DataSource | MappingRule | NameRule
MAPPED: tuple[type[MappingItem], ...] = get_args(MappingItem)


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


_BUILT_IN = (*DATA_TECHNOLOGIES, *TOOLS, *_built_in_rules(), *BUILT_IN_NAME_RULES)


class Mappings:
    """The built-in technologies and rules, with those that people made."""

    def __init__(self, custom: Iterable[MappingItem] = (), installations: Installations | None = None) -> None:
        self.custom, self.installations = tuple(custom), installations or Installations()
        everything = (*_BUILT_IN, *self.custom)
        self.technologies = {each.id: each for each in everything if isinstance(each, Technology)}
        self.data_sources = {each.id: each for each in everything if isinstance(each, DataSource)}
        self.rules = {each.id: each for each in everything if isinstance(each, MappingRule)}
        self.name_rules = {each.id: each for each in everything if isinstance(each, NameRule)}
        # Of two with one condition, the later is kept: a user's over a built-in one, and a draft over both.
        self._by_condition = {rule.condition: rule for rule in self.rules.values()}
        self._prefixes = sorted(
            (rule for rule in self._by_condition.values() if rule.match is NamespaceMatch.PREFIX),
            key=lambda rule: (-len(rule.pattern), rule.built_in),
        )
        in_force = {(rule.condition, rule.built_in): rule for rule in self.name_rules.values()}
        self._by_precedence = sorted(in_force.values(), key=lambda rule: rule.precedence)
        self._by_host = defaultdict(list)
        for source in self.data_sources.values():
            for scheme, host, port, spelled_as in (each for address in source.addresses for each in address.meanings()):
                self._by_host[host].append((scheme, port, spelled_as, source))
        self.resolve = lru_cache(maxsize=2_000)(self._resolve)
        self.name_rules_in = lru_cache(maxsize=2_000)(self._name_rules_in)

    def with_item(self, item: MappingItem) -> "Mappings":
        return Mappings([*self.custom, item], self.installations)

    def address(self, namespace: str) -> Address:
        return self.resolve(MappingScope.DATASET, namespace).address

    def normalise(self, namespace: str, name: str, *, keeps_date: bool = False) -> NormalName:
        return self.address(namespace).normalise(name, keeps_date=keeps_date)

    def dataset_ruling(self, name: NormalName, spelled: str, *, is_query_result: bool = False) -> Ruling | None:
        rules = self.name_rules_in(MappingScope.DATASET, name.address.namespace)
        return dataset_ruling(rules, name, spelled, is_query_result=is_query_result) if rules else None

    def job_ruling(self, namespace: str, names: Iterable[str]) -> Ruling | None:
        return job_ruling(self.name_rules_in(MappingScope.JOB, address_of(namespace).namespace), names)

    def _name_rules_in(self, scope: MappingScope, namespace: str) -> list[NameRule]:
        """The rules for a normal namespace, in order of precedence."""
        forms = {namespace, *members_of(self.installations.realm(namespace))}
        forms.update(_under_twin(forms, address_of(namespace).technology))
        forms.update(self.installations.endpoints_of(namespace))
        is_storage = self.address(namespace).kind is TechnologyKind.STORAGE
        own = (rule for rule in self._by_precedence if is_storage or rule.only_for != "paths")
        return [rule for rule in own if rule.scope is scope and any(fits(form, rule.namespace) for form in forms)]

    def path(self, scope: MappingScope, namespace: str, name: str, integration: str = "") -> list[PathSegment]:
        address = self.resolve(scope, namespace, integration).address
        return address.path(name, "Job") if scope is MappingScope.JOB else address.path(address.whole(name))

    def _resolve(self, scope: MappingScope, namespace: str, integration: str = "") -> Resolution:
        plain = address_of(namespace)
        location = location_of(plain.namespace)
        rule = self._rule(scope, plain, location)
        # A Spark job that Airflow starts may keep Airflow's namespace, so its jobType facet beats a built-in rule.
        if (tool := BY_INTEGRATION.get(integration)) and (rule is None or rule.built_in):
            rule = self.rules[f"job-exact-{tool.schemes[0]}"]
        technology = self.technologies[rule.technology_id] if rule else None
        realm = self.installations.realm(plain.namespace)
        # A data source that lists a namespace's own host decides, even against the rest of its installation.
        places = [plain.namespace, realm, *self.installations.endpoints_of(realm)]
        listing = next(filter(None, (self._source_at(location_of(each), technology) for each in places)), None)
        source = self.data_sources[rule.data_source_id] if rule and rule.data_source_id else listing
        if source is None:
            return Resolution(rule, replace(plain, realm=realm, technology=technology))

        technology = technology or self.technologies.get(source.technology_id or "")
        address = Address("", plain.namespace, technology, source.id, plain.database)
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
        with_twins = [*forms, *_under_twin(forms, plain.technology)]
        for rule in (rule for rule in self._prefixes if rule.scope is scope):
            if any(form.startswith(rule.pattern) for form in (forms if rule.built_in else with_twins)):
                return rule
        return None

    def _source_at(self, location: Location, technology: Technology | None) -> DataSource | None:
        """The data source that lists one of the hosts. Of several, the one with the most specific address wins."""
        candidates = [
            ((port is None, not scheme, source.technology_id is None, source.id), source)
            for host in location.hosts
            for scheme, port, spelled_as, source in self._by_host.get(host.name, ())
            if scheme in ("", location.scheme) and port in (None, host.port)
            if self.suits(source, technology) or (spelled_as and self.suits(source, spelled_as))
        ]
        return min(candidates, key=lambda each: each[0])[1] if candidates else None

    def suits(self, source: DataSource, technology: Technology | None) -> bool:
        """Whether the data source may be of this technology. The branches of a technology count as one."""
        own = self.technologies.get(source.technology_id or "")
        return own is None or technology is None or own.name.casefold() == technology.name.casefold()


def _under_twin(namespaces: Iterable[str], technology: Technology | None) -> list[str]:
    """People write a rule with the scheme that their producer uses, which may not be the normal one."""
    if technology is None or not technology.twin:
        return []
    return [technology.twin + namespace.removeprefix(technology.schemes[0]) for namespace in namespaces]


BUILT_IN = Mappings()
