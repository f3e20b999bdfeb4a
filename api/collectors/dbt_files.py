"""Reads the files that dbt leaves in its target folder."""

import csv
import gzip
import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from domain.collecting.dbt.artifacts import Artifact, Catalog, Manifest, Node, RunResults, parse_artifact
from domain.collecting.dbt.project import Project
from domain.errors import InvalidInputError

A = TypeVar("A", bound=Artifact)

_NAMESPACE_EXAMPLES = {
    "snowflake": "snowflake://ORGANISATION-ACCOUNT",
    "redshift": "redshift://HOST:5439",
    "databricks": "databricks://HOST",
    "duckdb": "duckdb://PATH",
    "sqlserver": "mssql://HOST:1433",
    "postgres": "postgres://HOST:5432",
    "athena": "awsathena://athena.REGION.amazonaws.com",
}


def manifest_at(path: Path) -> Path | None:
    """The path may be the target folder, or the manifest itself."""
    if path.is_dir():
        return _file(path, "manifest")
    return path if path.name.lower().endswith((".json", ".json.gz")) else None


def load_project(path: Path, namespace: str | None, job_namespace: str) -> Project:
    file = manifest_at(path) if path.is_dir() else path
    if file is None:
        advice = f"Give {path / 'target'}" if manifest_at(path / "target") else "`dbt compile` writes one, into target/"
        raise InvalidInputError(f"{path}: There is no manifest.json in it. {advice}")
    manifest, catalog = _load(file, Manifest), _file(file.parent, "catalog")
    adapter = manifest.metadata.adapter_type or ""
    if not namespace and adapter != "bigquery":
        example = _NAMESPACE_EXAMPLES.get(adapter, f"{adapter[:50] or 'postgres'}://HOST:PORT")
        raise InvalidInputError(f"A manifest does not name its warehouse. Give --namespace, such as {example}")
    project = Project(manifest, _load(catalog, Catalog) if catalog else None, namespace or adapter, job_namespace)
    seeds = (node for node in project.built if node.resource_type == "seed")
    project.seed_columns = {node.unique_id: _header(project, node, file.resolve().parent.parent) for node in seeds}
    return project


def load_results(path: Path) -> RunResults | None:
    file = _file(path if path.is_dir() else path.parent, "run_results")
    return _load(file, RunResults) if file else None


def _file(folder: Path, name: str) -> Path | None:
    return next((each for each in (folder / f"{name}.json", folder / f"{name}.json.gz") if each.exists()), None)


def _load(file: Path, shape: type[A]) -> A:
    try:
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        # UTF-8 is parsed as it is, since a large manifest would take several times the memory as text.
        encoding = json.detect_encoding(content)
        return parse_artifact(content if encoding == "utf-8" else content.decode(encoding), shape)
    except (InvalidInputError, OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InvalidInputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def _header(project: Project, seed: Node, root: Path) -> list[str]:
    """Empty where the project's files are not beside the target folder."""
    folder = root if seed.package_name == project.name else root / "dbt_packages" / seed.package_name
    path = folder / (seed.original_file_path or "").replace("\\", "/")
    with suppress(OSError, ValueError, TypeError, csv.Error):
        if path.suffix == ".csv" and path.is_file():
            with path.open(encoding="utf-8-sig", newline="") as file:
                return [name.strip() for name in next(csv.reader(file, delimiter=seed.settings.delimiter or ","), [])]
    return []
