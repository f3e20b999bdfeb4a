"""Files and stages in SQL, under the names that Spark gives them."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import Dialect, exp

from domain.naming.names import address_of
from domain.sql.errors import NotUnderstoodError
from domain.sql.findings import DatasetName
from domain.sql.marks import LOCATIONS, PATH, STAGE, STAGE_SIGN, UNSET, computed, hidden_table
from domain.sql.statements import Name, may_be_same, name_of
from domain.sql.transfers import FILES_AT
from domain.sql.trees import find_all, of_kinds

# The URL of each stage.
Stages = Mapping[Name, str]

_FORMATS = ("avro", "binaryfile", "csv", "delta", "json", "orc", "parquet", "text")
_URL = re.compile(r"([a-zA-Z][\w+.-]+):(?://([^/]*))?(.*)", re.DOTALL)
# The web addresses of object stores.
_ENDPOINTS = (
    (r"^(?:https?|azure)://(\w+)\.(?:blob|dfs)\.core\.windows\.net/([^/]+)", r"abfss://\2@\1.dfs.core.windows.net"),
    (r"^https?://([^/]+)\.s3[\w.-]*\.amazonaws\.com", r"s3://\1"),
    (r"^https?://s3[\w.-]*\.amazonaws\.com/", "s3://"),
    (r"^https?://storage\.googleapis\.com/", "gs://"),
)
# The last parts of a path that only say which files of a folder are meant.
_SELECTION = re.compile(rf"(?=/[^/]*{UNSET.pattern})(?:/(?:\w+=)?(?:{UNSET.pattern}|[*\d_-])+(?:\.[\w.]+)?)+/?$")


def storage_path(location: str) -> DatasetName:
    url = _URL.fullmatch(location)
    scheme, authority, path = url.groups(default="") if url else ("file", "", location)
    address = address_of(f"{scheme}://{authority}")
    is_bucket = address.technology.object_keys if address.technology else bool(authority)
    return DatasetName(address.namespace, (path.strip("/") if is_bucket else path.rstrip("/")) or "/")


def dataset_at(path: str) -> DatasetName:
    """Of a path in SQL, which may hold a template, a wildcard or a signature."""
    path = re.sub(r"\?[\w-]+=.*", "", path).replace("\\", "/")
    for pattern, replacement in _ENDPOINTS:
        path = re.sub(pattern, replacement, path, flags=re.IGNORECASE)
    known = _SELECTION.sub("", path) if UNSET.search(path) else path
    if UNSET.search(known) or known.endswith(":/") or not known:
        raise NotUnderstoodError("the path of some files is only known when the SQL runs")
    namespace, name = storage_path(known)
    return DatasetName(namespace, address_of(namespace).whole(name))


def place(path: str, dialect: Dialect, stages: Stages) -> exp.Table:
    """A table that stands for the files at a path. A stage whose URL is not known is a dataset of its own."""
    if not path:
        return hidden_table("")
    if path.startswith("@"):
        name, _, below = path[1:].partition("/")
        if name.startswith(("%", "~")) or ".%" in name:
            # The stage of a table or a user only passes on what the client puts there.
            table = exp.Table(this=exp.Parameter(this=exp.var(name)))
        else:
            table = exp.to_table(name, dialect=dialect)
        own = name_of(table)
        urls = {url for known, url in stages.items() if may_be_same(known, own)}
        if len(urls) != 1:
            table.meta[STAGE] = True
            return table
        path = f"{urls.pop().rstrip('/')}/{below}"
    table = exp.Table(this=exp.to_identifier(f"\0{path}", quoted=True))
    table.meta[PATH] = path
    return table


def sign_stages(statements: Sequence[exp.Expr]) -> None:
    """Other producers name a stage like a table, so it gets a sign only if the script has a table of its name."""
    tables = [table for each in statements for table in (*find_all(each, exp.Table), *(each.meta_get(LOCATIONS) or ()))]
    others = {name_of(each) for each in tables if not each.meta_get(STAGE)} - {()}
    for stage in (each for each in tables if each.meta_get(STAGE) and isinstance(each.this, exp.Identifier)):
        if any(may_be_same(other, name_of(stage)[1:]) for other in others):
            stage.set("alias", stage.args.get("alias") or exp.TableAlias(this=stage.this.copy()))
            stage.this.set("this", STAGE_SIGN + stage.name)


def mark_places(nodes: Sequence[exp.Expr], dialect: Dialect, file_functions: str, stages: Stages) -> list[exp.Table]:
    """Puts a `place` wherever a statement with these nodes reads or writes files, and returns those."""
    places: list[exp.Table] = []
    for node in of_kinds(nodes, exp.Table, exp.Insert):
        paths = _paths(node.this, file_functions) if isinstance(node, exp.Insert) else _read(node, file_functions)
        if paths is None:
            continue
        first, *others = [place(path, dialect, stages) for path in paths] or [hidden_table("")]
        places += (first, *others)
        if isinstance(node, exp.Insert):
            node.set("this", first)
            node.set("by_name", True)
        elif others:
            rows = exp.union(*(exp.select("*").from_(each) for each in (first, *others)), distinct=False)
            node.replace(exp.Subquery(this=rows, alias=node.args.get("alias")))
        else:
            for key in ("this", "db", "catalog", "format", "pattern"):
                node.set(key, first.args.get(key))
            node.meta.update(first.meta)
    return places


def _read(table: exp.Expr, file_functions: str) -> list[str] | None:
    name = table.name
    if isinstance(table.this, exp.Var | exp.Literal) and name.startswith("@"):
        return [name]
    # Spark's parquet.`/data/orders`.
    if table.text("db").lower() in _FORMATS and ("/" in name or "." in name or UNSET.search(name)):
        return [name]
    return _paths(table.this, file_functions)


def _paths(node: object, file_functions: str) -> list[str] | None:
    if isinstance(node, exp.Directory):
        return [node.name]
    if not isinstance(node, exp.Func):
        return None
    name = (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()
    if name == FILES_AT:
        return [each.name for each in node.expressions]
    if not re.fullmatch(file_functions, name):
        return None
    first = next(node.iter_expressions(), None)
    listed = first.expressions if first and not first.is_string and not isinstance(first, exp.Column) else [first]
    is_known = all(each and each.is_string for each in listed) and not isinstance(first, exp.Binary)
    return [each.name for each in listed if each] if is_known else [computed("path")]
