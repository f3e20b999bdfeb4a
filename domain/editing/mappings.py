"""Refuses the technologies, data sources and rules that could not work."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, TypeVar

from domain.catalog.ids import parts_of, public_id
from domain.editing.problems import ErrorCode, check_limit, checked_name, quoted, rejection, tidy
from domain.events.cleaning import clean_name
from domain.limits import Limits
from domain.naming.globs import pattern_of, references
from domain.naming.mappings import DataSource, MappingItem, MappingRule, Mappings, SourceAddress
from domain.naming.name_rules import MappingScope, NameAction, NameRule
from domain.naming.namespaces import location_of
from domain.naming.technologies import Technology, TechnologyKind
from domain.text import storable

M = TypeVar("M", bound=MappingItem)

TECHNOLOGY_FIELDS = ("name", "branch", "kind", "levels", "recursive_level", "separator", "case_sensitive")
_NOUNS: dict[type, str] = {
    Technology: "technology",
    DataSource: "data source",
    MappingRule: "mapping rule",
    NameRule: "name rule",
}
_MOST_LEVELS = 50


def find(mappings: Mappings, model: type[M], given: str) -> M | None:
    everything = (
        *mappings.technologies.values(),
        *mappings.data_sources.values(),
        *mappings.rules.values(),
        *mappings.name_rules.values(),
    )
    return next(
        (each for each in everything if isinstance(each, model) and parts_of(given, model) == [str(each.id)]), None
    )


def existing(mappings: Mappings, model: type[M], given: str, *field: str) -> M:
    if found := find(mappings, model, given):
        return found
    raise rejection(ErrorCode.NOT_FOUND, f"No {_NOUNS[model]} has the id {quoted(given)}", *field)


def changeable(mappings: Mappings, model: type[M], given: str) -> M:
    found = existing(mappings, model, given, "id")
    if found not in mappings.custom:
        raise rejection(ErrorCode.READ_ONLY, "It is built in. A rule of your own can take its place", "id")
    return found


def checked_technology(mappings: Mappings, number: int, given: Mapping[str, Any], limits: Limits) -> Technology:
    """An omitted field stays as it was."""
    held = mappings.technologies.get(str(number))
    fields: dict[str, Any] = {
        name: given[name] if name in given else getattr(held, name, None) for name in TECHNOLOGY_FIELDS
    }
    for name, shown in (("kind", "kind"), ("case_sensitive", "caseSensitive")):
        if fields[name] is None:
            raise rejection(ErrorCode.INVALID, f"{shown} cannot be null", "input", shown)
    levels = tuple(checked_name(level, limits, "input", "levels") for level in fields["levels"] or ())
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise rejection(ErrorCode.INVALID, f"A technology has 1 to {_MOST_LEVELS} levels", "input", "levels")
    by_fold = {level.casefold(): level for level in levels}
    if len(by_fold) < len(levels):
        message = "Two levels have one name. For a level that repeats, name it once and make it recursiveLevel"
        raise rejection(ErrorCode.INVALID, message, "input", "levels")
    recursive = tidy(fields["recursive_level"])
    if recursive and recursive.casefold() not in by_fold:
        message = f"{quoted(recursive)} is not one of the levels: {', '.join(levels)}"
        raise rejection(ErrorCode.INVALID, message, "input", "recursiveLevel")
    if fields["separator"] == "":
        raise rejection(
            ErrorCode.INVALID, "separator cannot be empty: omit it for a slash or a dot", "input", "separator"
        )

    technology = Technology(
        str(number),
        checked_name(fields["name"], limits, "input", "name"),
        fields["kind"],
        levels,
        fields["separator"] and storable(fields["separator"]),
        by_fold.get(recursive.casefold()),
        fields["case_sensitive"],
        checked_name(fields["branch"], limits, "input", "branch"),
    )
    wanted = technology.name.casefold(), technology.branch.casefold()
    for other in _others(mappings.technologies.values(), technology):
        if (other.name.casefold(), other.branch.casefold()) == wanted:
            message = f"{quoted(other.name)} has a branch {quoted(other.branch)}: choose another name or branch"
            raise rejection(ErrorCode.NAME_TAKEN, message, "input", "name")
    _check_rules(mappings, technology, "input", "kind" if held and held.kind is not technology.kind else "name")
    return technology


def checked_data_source(mappings: Mappings, number: int, given: Mapping[str, Any], limits: Limits) -> DataSource:
    held = mappings.data_sources.get(number)
    technology_id = _reference(mappings, Technology, given, "technology_id", held and held.technology_id)
    check_limit(limits, "max_page_size", len(given["addresses"]), "The number of addresses", "input", "addresses")
    source = DataSource(number, checked_name(given["name"], limits, "input", "name"), technology_id, ())
    others = list(_others(mappings.data_sources.values(), source))
    if any(other.name.casefold() == source.name.casefold() for other in others):
        raise rejection(ErrorCode.NAME_TAKEN, f"There is a data source named {quoted(source.name)}", "input", "name")

    technology = mappings.technologies.get(technology_id or "")
    taken = {_meaning(each): other for other in others if mappings.suits(other, technology) for each in other.addresses}
    addresses: dict[object, SourceAddress] = {}
    for index, typed in enumerate(given["addresses"]):
        for address in _addresses(typed.host, typed.port, limits, "input", "addresses", str(index)):
            if owner := taken.get(_meaning(address)):
                message = f"{quoted(address.host)} is an address of {quoted(owner.name)}"
                raise rejection(ErrorCode.IN_USE, message, "input", "addresses", str(index))
            addresses.setdefault(_meaning(address), address)
    source = replace(source, addresses=tuple(addresses.values()))
    _check_rules(mappings, source, "input", "technologyId")
    return source


def checked_rule(mappings: Mappings, number: int, given: Mapping[str, Any], limits: Limits) -> MappingRule:
    rule = draft_rule(mappings, str(number), given, limits)
    if any(
        not other.built_in and other.condition == rule.condition for other in _others(mappings.rules.values(), rule)
    ):
        raise rejection(
            ErrorCode.NAME_TAKEN, f"There is such a rule for {quoted(rule.namespace)}", "input", "namespace"
        )
    return rule


def draft_rule(mappings: Mappings, rule_id: str, given: Mapping[str, Any], limits: Limits) -> MappingRule:
    held = mappings.rules.get(rule_id)
    namespace = clean_name(checked_name(given["namespace"], limits, "input", "namespace"))
    if namespace.endswith("*"):
        message = "A rule takes no wildcard: leave out the *, and match by PREFIX"
        raise rejection(ErrorCode.INVALID, message, "input", "namespace")
    technology = existing(mappings, Technology, given["technology_id"], "input", "technologyId")
    source_id = _reference(mappings, DataSource, given, "data_source_id", held and held.data_source_id)
    rule = MappingRule(rule_id, given["scope"], given["match"], namespace, technology.id, source_id)
    if fault := _fault(mappings, rule):
        raise rejection(ErrorCode.INVALID, fault[0], "input", fault[1])
    return rule


def checked_name_rule(mappings: Mappings, number: int, given: Mapping[str, Any], limits: Limits) -> NameRule:
    rule = draft_name_rule(str(number), given, limits)
    if any(not other.built_in and other.condition == rule.condition for other in mappings.name_rules.values()):
        message = f"There is a rule for {quoted(rule.name)} in {quoted(rule.namespace)}. Delete that first"
        raise rejection(ErrorCode.NAME_TAKEN, message, "input", "name")
    return rule


def draft_name_rule(rule_id: str, given: Mapping[str, Any], limits: Limits) -> NameRule:
    namespace, name = (_glob(given[field], limits, field) for field in ("namespace", "name"))
    to = clean_name(checked_name(given["to"], limits, "input", "to")) if tidy(given.get("to")) else None
    if (given["action"] is NameAction.GROUP) != bool(to):
        message = "IGNORE takes no `to`" if to else "GROUP needs `to`: the name that they all become"
        raise rejection(ErrorCode.INVALID, message, "input", "to")
    if (highest := max(references(to or ""), default=0)) > pattern_of(name).groups:
        raise rejection(
            ErrorCode.INVALID, f"{{{highest}}} refers to a wildcard that the name does not have", "input", "to"
        )
    description = tidy(given.get("description")) and checked_name(given["description"], limits, "input", "description")
    return NameRule(rule_id, given["scope"], namespace, name, given["action"], to, description or None)


def _glob(typed: str, limits: Limits, field: str) -> str:
    glob = clean_name(checked_name(typed, limits, "input", field))
    try:
        pattern_of(glob)
    except re.error:
        raise rejection(ErrorCode.INVALID, "A range in brackets runs backwards", "input", field) from None
    return glob


def check_unused(mappings: Mappings, doomed: MappingItem) -> None:
    field = {Technology: "technology_id", DataSource: "data_source_id"}.get(type(doomed))
    users = [each for each in mappings.custom if field and getattr(each, field, None) == doomed.id]
    if users:
        listed = ", ".join(
            f"the rule for {quoted(each.namespace)}"
            if isinstance(each, MappingRule)
            else f"the data source {quoted(each.name)}"
            for each in users[:5]
        )
        raise rejection(ErrorCode.IN_USE, f"It is used by {listed}{', and more' if users[5:] else ''}", "id")


def mapped_for_audit(mapped: MappingItem) -> dict[str, object]:
    fields = asdict(mapped)
    if isinstance(mapped, Technology):
        fields = {name: fields[name] for name in TECHNOLOGY_FIELDS}
    elif isinstance(mapped, DataSource):
        fields["addresses"] = [address._asdict() for address in mapped.addresses]
    for name, model in (("technology_id", Technology), ("data_source_id", DataSource)):
        if fields.get(name):
            fields[name] = public_id(model, fields[name])
    return {_camel(name): value for name, value in fields.items() if name not in ("id", "built_in", "only_for")}


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda letter: letter[1].upper(), name)


def _others(everything: Iterable[M], one: M) -> Iterator[M]:
    return (each for each in everything if each.id != one.id)


def _reference(mappings: Mappings, model: type[M], given: Mapping[str, Any], name: str, held: Any) -> Any:
    """The id that a field refers to. An omitted field keeps its value, and null clears it."""
    if name not in given:
        return held
    return None if given[name] is None else existing(mappings, model, given[name], "input", _camel(name)).id


def _addresses(host: str, port: int | None, limits: Limits, *field: str) -> Iterator[SourceAddress]:
    """People paste a host with its scheme and port, and brokers as a list."""
    typed = checked_name(host, limits, *field, "host")
    location = location_of(typed)
    if location.container or location.path or not location.hosts or re.search(r"\s", typed.replace(", ", ",")):
        # The text is not repeated, since it may hold a password.
        raise rejection(
            ErrorCode.INVALID, "An address is a host and a port, with no user, path or space", *field, "host"
        )
    scheme = f"{location.scheme}://" if "://" in typed else ""
    for each in location.hosts:
        if None not in (port, each.port) and port != each.port:
            raise rejection(ErrorCode.INVALID, f"The host is typed with another port, {each.port}", *field, "port")
        number = each.port if port is None else port
        if number is not None and not 0 < number < 2**16:
            raise rejection(ErrorCode.INVALID, "A port is a number from 1 to 65535", *field, "port")
        start = typed.lower().find(each.name, len(scheme) and typed.index("://"))
        yield SourceAddress(scheme + (typed[start : start + len(each.name)] if typed.isascii() else each.name), number)


def _meaning(address: SourceAddress) -> tuple[str, str, int | None]:
    location = location_of(address.host)
    return location.scheme, location.hosts[0].name, address.port


def _check_rules(mappings: Mappings, changed: MappingItem, *field: str) -> None:
    after = mappings.with_item(changed)
    for rule in after.rules.values():
        if not rule.built_in and (fault := _fault(after, rule)):
            raise rejection(ErrorCode.IN_USE, f"The rule for {quoted(rule.namespace)} would fail. {fault[0]}", *field)


def _fault(mappings: Mappings, rule: MappingRule) -> tuple[str, str] | None:
    technology = mappings.technologies[rule.technology_id]
    if rule.scope is MappingScope.DATASET and technology.kind is TechnologyKind.ETL_TOOL:
        return f"{quoted(technology.name)} is an ETL tool, which has jobs and no datasets", "technologyId"
    source = mappings.data_sources.get(rule.data_source_id or 0)
    if source and not mappings.suits(source, technology):
        return f"{quoted(source.name)} is a data source of another technology", "dataSourceId"
    return None
