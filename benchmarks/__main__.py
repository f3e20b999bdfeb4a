"""python -m benchmarks NAME [--postgres URL] [--tables N]. docs/performance.md has the figures."""

import argparse
import pkgutil

# Each is imported only when it is run, since the peer's environment lacks our libraries.
BENCHMARKS = {
    "traffic": ("traffic:beside_peer", 30),
    "peer": ("peer:compare", 10_000),
    "busy": ("clients:queries_during_import", 10_000),
    "size": ("growth:by_size", 100_000),
    "finding": ("finding:by_size", 100_000),
    "indexing": ("finding:cost_of_indexing", 10_000),
    "runs": ("growth:by_runs", 500),
    "history": ("history:by_history", 10_000),
    "crowds": ("crowds:crowds", 10_000),
    "wide": ("wide:every_way_in", 50_000),
    "extremes": ("extremes:extremes", 10_000),
    "asking": ("asking:ways_of_asking", 10_000),
    "names": ("names:name_rules", 100_000),
    "dbt": ("dbt:dbt_project", 5_000),
    "fast-paths": ("fast_paths:all_fast_paths", 200_000),
    "rereading": ("rereading:beside_a_server", 10_000),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", choices=BENCHMARKS)
parser.add_argument("--postgres", help="a server on which to make and drop a database; without it, SQLite")
parser.add_argument("--tables", "--teams", type=int)
options = parser.parse_args()
if options.name in ("peer", "traffic") and not options.postgres:
    parser.error("the peer needs --postgres")
benchmark, tables = BENCHMARKS[options.name]
pkgutil.resolve_name(f"benchmarks.{benchmark}")(options.postgres, options.tables or tables)
