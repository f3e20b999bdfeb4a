"""A preview as people read it: on a terminal, or in a pull request's comment."""

import re
from collections.abc import Callable, Iterator

from domain.collecting.events import Json

# GitHub refuses a comment of more than 65,536 characters.
_LONGEST_COMMENT = 60_000
_MOST_LISTED = 20
# From the worst.
_USES = {"BREAKS": "Breaks", "UNKNOWN": "May break", "SAFE": "Is affected"}


def as_text(preview: Json) -> str:
    return "\n".join(f"{'  ' * depth}{line}" for depth, line in _lines(preview, _printable))


def as_markdown(preview: Json) -> str:
    """Every name is code, so none can be a link, a tag or a mention."""
    (_, headline), *lines = _lines(preview, _code)
    kept, room = [f"### Catchment: {headline}"], _LONGEST_COMMENT
    for count, (depth, line) in enumerate(lines):
        if (room := room - len(line) - 5) < 0:
            kept += ["", f"{len(lines) - count:,} more lines are left out. `--format json` has them all."]
            break
        kept.append(line and f"{'  ' * depth}- {line}")
    return "\n".join(kept)


def _lines(preview: Json, quoted: Callable[[str], str]) -> Iterator[tuple[int, str]]:
    """Each with its depth. The worst comes first."""
    changes, affected = sorted(preview["changes"], key=_rank), preview["affectedAssets"]
    yield 0, _headline(preview)
    if changes or preview["warnings"]:
        yield 0, ""
    yield from ((0, f"Cannot tell: {quoted(warning)}") for warning in preview["warnings"])
    used, unused = ([each for each in changes if bool(each["uses"]) == is_used] for is_used in (True, False))
    for change in used + unused[:_MOST_LISTED]:
        yield 0, f"{quoted(_column(change))} {_what_happens(change, quoted)}"
        for use in change["uses"]:
            through = f", through {quoted(_column(use))}" if use["asset"] != change["asset"] else ""
            writes = f", which writes {_placed(use['target'], quoted)}" if use["target"] else ""
            job = quoted(use["jobName"]) + (
                f" in {quoted(name)}" if (name := (use["job"] or {}).get("namespace")) else ""
            )
            is_vague = use["verdict"] == "UNKNOWN" and change["kind"] == "REMOVED"
            why = ". Which columns it uses is unknown" if is_vague else ""
            yield 1, f"{_USES[use['verdict']]}: {job}{through}{writes}{why}{_owners(use, quoted)}"
    if rest := unused[_MOST_LISTED:]:
        yield 0, f"{_counted(len(rest), 'more change')} that nothing outside uses"
    if affected:
        yield 0, f"Downstream: {_counted(len(affected), 'table')}"
        yield from ((1, _placed(each, quoted) + _owners(each, quoted)) for each in affected[:_MOST_LISTED])
    if rest := affected[_MOST_LISTED:]:
        yield 1, f"and {len(rest):,} more"


def _headline(preview: Json) -> str:
    uses = (use for change in preview["changes"] for use in change["uses"] if use["verdict"] == "BREAKS")
    if broken := {(use["jobName"], (use["job"] or {}).get("id")) for use in uses}:
        return f"This change breaks {_counted(len(broken), 'job')}."
    return "Nothing breaks." if preview["verdict"] == "SAFE" else "Cannot tell whether this change breaks anything."


def _what_happens(change: Json, quoted: Callable[[str], str]) -> str:
    match change["kind"]:
        case "REMOVED":
            return "goes" if change["column"] else "goes, or is no longer written"
        case "RETYPED":
            old = quoted(change["oldType"]) if change["oldType"] else "one that is not known"
            return f"changes type from {old} to {quoted(change['newType'])}"
        case "RECOMPUTED":
            return "is computed differently"
    return "may lose any column, since its old or its new columns are unknown"


def _rank(change: Json) -> int:
    return min((list(_USES).index(use["verdict"]) for use in change["uses"]), default=len(_USES))


def _column(of: Json) -> str:
    return ".".join(filter(None, (of["asset"]["name"], of["column"])))


def _placed(asset: Json, quoted: Callable[[str], str]) -> str:
    return quoted(asset["name"]) + (f" in {quoted(asset['system']['name'])}" if asset["system"] else "")


def _owners(of: Json, quoted: Callable[[str], str]) -> str:
    return f". Owners: {', '.join(map(quoted, of['owners']))}" if of["owners"] else ""


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _printable(text: str) -> str:
    """A line break or an escape sequence in a name could pass for a line of the report, or steer the terminal."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {_printable(text)} {fence}" if len(fence) > 1 or not text else f"`{_printable(text)}`"
