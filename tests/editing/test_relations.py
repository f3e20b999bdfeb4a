import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.relations import TransformationType
from tests.support.client import serving
from tests.support.events import columns, run, schema, source, table
from tests.support.plans import inputs, plan_job, plan_table, rows

HEADER = "Source,Target,Type,Description\n"
CLEAN = HEADER + 'total,sum,AGGREGATION,"Net, in euros;\nby ""day"""\ncustomer_id,who,GROUP_BY,\n'
EXPECTED = [("total", "sum", "AGGREGATION", 'Net, in euros;\nby "day"'), ("customer_id", "who", "GROUP_BY", None)]
NOTE = '"Net, in euros;\nby ""day"""'
SAVED_AS = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "semicolons": f"sep=;\nSource;Target;Type;Description\ntotal;sum;AGGREGATION;{NOTE}\ncustomer_id;who;GROUP_BY;",
    "tabs": f"Source\tTarget\tType\tDescription\ntotal\tsum\tAGGREGATION\t{NOTE}\ncustomer_id\twho\tGROUP_BY",
    "reordered": f'"TYPE",description,target,SOURCE\nAGGREGATION,{NOTE},sum,total\nGROUP_BY,,who,customer_id',
    "spaces": f" Source , Target,Type ,Description\n TOTAL , sum\xa0,aggregation, {NOTE} \ncustomer_id,who, group by ,",
    "title and empty rows": 'Source of "revenue,,,\n\n,,,\n'
    + CLEAN.replace("customer_id", ",,,\n\n customer_id")
    + ",,,\n",
    "unnamed": f",Source,Target,Type,Description,,\n0,total,sum,AGGREGATION,{NOTE},,\n1,customer_id,who,Group-By,,,",
    "further columns": CLEAN.replace("Description", "Description,Checked").replace("BY,", "BY,,yes"),
    "joined files": CLEAN + CLEAN,
}
TEXT = st.text("a =+-@'\";,\t\n\r\x00\u2028\uff1d", max_size=8)


@pytest.fixture(scope="module")
def api(module_api):
    module_api.send(run(1, "bare", [table("orders", **schema("id int, customer_id int, total int, placed_at date"))]))
    return module_api


def new_job(api, *relations):
    return plan_job(api, api.id(table("orders")), plan_table(api, "planned"), *relations)


def problems(api, job, text, **options):
    errors = api.mutate("virtualJobImportColumnRelations", id=job, csv=text, **options)["userErrors"]
    return [(error["line"], error["code"], error["message"]) for error in errors]


def test_all_nine_types_are_kept_in_the_order_given(api):
    kinds = list(TransformationType.__members__)[::-1]

    job = new_job(api, *(f"TOTAL {kind.lower()} {kind}" for kind in kinds))

    assert rows(api, job) == [("total", kind.lower(), kind, None) for kind in kinds]
    direct = api.node(job, "columnRelations { nodes { direct } }")["columnRelations"]["nodes"]
    assert [each["direct"] for each in direct] == [False] * 6 + [True] * 3


def test_a_real_table_s_column_must_exist(api):
    job = plan_job(api, api.id(table("orders")), api.id(table("bare")))

    errors = api.mutate("virtualJobSetColumnRelations", id=job, relations=inputs("custmer_id x JOIN"))["userErrors"]

    assert [(error["code"], error["field"]) for error in errors] == [
        ("UNKNOWN_COLUMN", ["relations", "0", "sourceColumn"]),
        ("UNKNOWN_COLUMN", ["relations", "0", "targetColumn"]),
    ]
    assert "has no column “custmer_id”. The nearest: “customer_id”" in errors[0]["message"]
    assert "no producer has reported any" in errors[1]["message"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(api, form):
    job = new_job(api)

    assert problems(api, job, SAVED_AS[form]) == []
    assert rows(api, job) == EXPECTED
    assert api.node(job, "columnRelationsCsv") == {"columnRelationsCsv": CLEAN}


def test_an_import_reports_every_bad_row_and_saves_none(api):
    job = new_job(api, "id key IDENTITY")
    text = f"Title\n{CLEAN}totl,a,JOIN\nid,,COPY\nid,a,JOIN,one, two\n"
    text += 'total,sum,AGGREGATION,Other\nid,b,JOIN,"Open\nid,c,JOIN'

    found = problems(api, job, text, overwrite=True)

    causes = [
        "nearest: “total”",
        "target column is empty",
        "“COPY” is not a type",
        "“two” is under no",
        "earlier row",
        "quote",
    ]
    assert [(line, code) for line, code, _ in found] == [
        (6, "UNKNOWN_COLUMN"),
        *((n, "INVALID") for n in (7, 7, 8, 9, 10)),
    ]
    assert [cause in message for cause, (*_, message) in zip(causes, found, strict=True)] == [True] * 6
    assert rows(api, job) == [("id", "key", "IDENTITY", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "header is missing"),
        ("id,key,IDENTITY", "header is missing"),
        ("Source,Target,Type,Descripton\nid,key,IDENTITY,Lost", "“Descripton”"),
        ("Source,Target,Type,Source\nid,key,IDENTITY,total", "Source twice"),
    ],
)
def test_a_file_without_the_right_header_is_refused(api, text, cause):
    ((line, code, message),) = problems(api, new_job(api), text)

    assert (line, code, cause in message) == (1, "INVALID", True)


def test_an_import_asks_before_it_overwrites(api):
    job = new_job(api, "id key IDENTITY")

    assert api.refusal("virtualJobImportColumnRelations", id=job, csv=CLEAN) == ("OVERWRITE_REQUIRED", "overwrite")
    assert problems(api, job, CLEAN, overwrite=True) == []
    assert rows(api, job) == EXPECTED
    assert problems(api, job, HEADER, overwrite=True) == []
    assert rows(api, job) == []


def test_too_many_rows_are_refused_by_name(api):
    with serving(api.database, max_csv_rows=1) as limited:
        ((_, code, message),) = problems(limited, new_job(api), CLEAN)

    assert (code, "CATCHMENT_MAX_CSV_ROWS" in message) == ("INVALID", True)


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXT.filter(str.strip), TEXT.filter(str.strip), TEXT), max_size=3))
def test_an_export_holds_no_formula_and_imports_as_the_same_relations(api, texts):
    job = plan_job(api, plan_table(api, "from"), plan_table(api, "to"))
    kinds = zip(texts, TransformationType.__members__, strict=False)
    api.edit(
        "virtualJobSetColumnRelations", id=job, relations=inputs(*((a, b, kind, note) for (a, b, note), kind in kinds))
    )
    saved, exported = rows(api, job), api.node(job, "columnRelationsCsv")["columnRelationsCsv"]

    assert problems(api, job, exported, overwrite=True) == []

    assert rows(api, job) == saved
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(exported), delimiter=delimiter) for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\uff1d"))] == []


def test_only_a_job_with_one_link_has_an_export(api):
    lineage = columns(source("one", "f", "FILTER"), y=source("one", "=x"))
    api.send(run(1, "one", [table("two", **lineage)], job="single"), run(1, "one two", "three", job="double"))

    assert api.job("single", "columnRelationsCsv") == {"columnRelationsCsv": f"{HEADER}f,,FILTER,\n'=x,y,,\n"}
    assert api.job("double", "columnRelationsCsv") == {"columnRelationsCsv": None}


def test_a_real_job_s_csv_imports_into_a_plan_with_what_shapes_the_whole_table(api):
    whole = [source("a", "y", kind) for kind in ("FILTER", "JOIN", "GROUP_BY", "SORT")]
    written = table("b", **schema("x int"), **columns(*whole, x=source("a", "x", "IDENTITY")))
    api.send(run(1, [table("a", **schema("x int, y int"))], [written], job="filtering"))
    real, plan = api.job("filtering", "id columnRelationsCsv"), plan_job(api, api.id(table("a")), api.id(table("b")))

    api.edit("virtualJobImportColumnRelations", id=plan, csv=real["columnRelationsCsv"])

    assert rows(api, plan) == rows(api, real["id"])
    assert [target for _, target, *_ in rows(api, plan)].count(None) == 4
    checked = api.node(plan, "planCheck { missing { type } unplanned { type } }")
    assert checked["planCheck"] == {"missing": [], "unplanned": []}
    refused = api.refusal("virtualJobSetColumnRelations", id=plan, relations=inputs(("x", None, "IDENTITY")))
    assert refused == ("INVALID", "relations.0.targetColumn")


def test_a_filter_of_a_whole_planned_table_gives_it_no_column(api):
    planned = plan_table(api, "planned")
    plan_job(api, plan_table(api, "origin"), planned, ("x", " ", "FILTER"), "y y IDENTITY")

    assert api.node(planned, "columns { name }")["columns"] == [{"name": "y"}]
