"""A large dbt project: sending it, and checking changes to it."""

import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import COMMAND, empty_database, report, serving

_NAMESPACE = "postgres://warehouse:5432"
_COLUMNS = [f"column_{number}" for number in range(20)]
_LAYERS = 5
_MODEL = """with base as (
    select * from {one}
),

other as (
    select * from {other}
),

final as (
    select
        base.column_0,
        {columns},
        case when other.column_1 > {number} then 'high' else 'low' end as column_19
    from base
    left join other on base.column_0 = other.column_0
    where base.column_2 is not null
)

select * from final"""


def dbt_project(postgres, count):
    with empty_database(postgres) as database, serving(database) as server, tempfile.TemporaryDirectory() as folder:
        target, nodes = Path(folder), _nodes(count)

        def command(label, name, status=0):
            _write(target, nodes)
            place = ("--namespace", _NAMESPACE, "--url", f"http://127.0.0.1:{server.port}", "--token", server.token)
            started = time.perf_counter()
            process = subprocess.Popen([*COMMAND, name, target, *place], stdout=subprocess.DEVNULL)
            _, ending, usage = os.wait4(process.pid, 0)
            assert os.waitstatus_to_exitcode(ending) == status
            server.settle()
            report(f"{label}, s and MB", f"{time.perf_counter() - started:.1f}  {usage.ru_maxrss // 1024}")

        command(f"send {count:,} models", "dbt")
        report("manifest, MB", (target / "manifest.json").stat().st_size // 2**20)
        last = nodes[f"model.shop.m{count - 1}"]
        asked = "query($ns: String!, $name: String!) { assetByName(namespace: $ns, name: $name) { columns { name } } }"
        found = server.query(asked, ns=_NAMESPACE, name=f"dw.marts.{last['name']}")
        assert len(found["assetByName"]["columns"]) == len(_COLUMNS)
        command("send them again", "dbt")
        command("check no change", "check")
        first = nodes[nodes[f"model.shop.m{count // _LAYERS}"]["depends_on"]["nodes"][0]]
        first["compiled_code"] = first["compiled_code"].replace("is not null", "> 0")
        command("check a filter in the first layer", "check")
        first["compiled_code"] = first["compiled_code"].replace("base.column_0,", "base.column_0 as renamed,")
        command("check a rename there", "check", 1)
        report("server's peak, MB", server.peak_megabytes())


def _nodes(count):
    """Each model joins two of the layer before, and has described columns and two tests."""
    chance, width, nodes = random.Random(1), count // _LAYERS, {}
    documented = {name: {"name": name, "description": f"What {name} holds, in a sentence."} for name in _COLUMNS}

    def node(kind, name, needs=(), **more):
        key = f"{kind}.shop.{name}"
        place = {"database": "dw", "schema": "raw" if kind == "source" else "marts", "alias": name, "name": name}
        identity = {"unique_id": key, "resource_type": kind, "package_name": "shop", "depends_on": {"nodes": needs}}
        nodes[key] = identity | place | more
        return key

    layer = [node("source", f"s{number}", columns=documented) for number in range(width // 2)]
    for start in range(0, count, width):
        above, layer = layer, []
        for number in range(start, start + width):
            needs = chance.sample(above, 2)
            one, other = (f'"dw"."{nodes[key]["schema"]}"."{nodes[key]["name"]}"' for key in needs)
            columns = ",\n        ".join(
                f"coalesce(base.{name}, other.{name}) as {name}" if chance.random() < 0.2 else f"base.{name}"
                for name in _COLUMNS[1:-1]
            )
            sql = _MODEL.format(one=one, other=other, columns=columns, number=number)
            described = {name: each | {"description": f"{name} of m{number}."} for name, each in documented.items()}
            more = {"compiled_code": sql, "raw_code": sql, "columns": described, "config": {"materialized": "table"}}
            layer.append(node("model", f"m{number}", needs, **more))
            for test in ("unique", "not_null"):
                node("test", f"{test}_m{number}", layer[-1:], raw_code="-" * 2_500)
    return nodes


def _write(target, nodes):
    def save(name, version, **members):
        metadata = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{name}/{version}.json"}
        metadata |= {"project_name": "shop", "adapter_type": "postgres"}
        with (target / f"{name}.json").open("w") as file:
            json.dump({"metadata": metadata, **members}, file)

    sources = {key: each for key, each in nodes.items() if key.startswith("source")}
    save("manifest", "v12", nodes={key: each for key, each in nodes.items() if key not in sources}, sources=sources)
    typed = {"columns": {name: {"name": name, "type": "integer"} for name in _COLUMNS}}
    save(
        "catalog",
        "v1",
        nodes={key: typed for key in nodes if key.startswith("model")},
        sources=dict.fromkeys(sources, typed),
    )
