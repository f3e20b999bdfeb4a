import pytest

from tests.support.events import dataset, dataset_event, file, lifecycle, run, schema, symlinks, table
from tests.support.finding import HIT, SEARCH, described, hits, owned, search, shown, tagged

ELSEWHERE = "mysql://other:3306"
FOREIGN = [
    "Ventes_Générales",
    "Straße",
    "Łódź_sklepy",
    "ЗаказыКлиентов",
    "顧客注文履歴",
    "고객주문",
    "ΠΕΛΆΤΕΣ",
    "किताबें",
    "ลูกค้าใหม่",
]


@pytest.fixture(scope="module")
def estate(module_api):
    orders = table("orders", **schema("id int, email text"), **tagged("gold", "email:pii"), **owned("team:sales"))
    module_api.send_batch(
        [
            run(1, [orders], [table("fct_orders", **owned("team:analytics"), **tagged("tier=1"))], job="build_facts"),
            run(1, "orders_archive_2024", [table("dailyRevenue", **described("Sums of paid invoices"))], job="orders"),
            run(1, [table("HTTPServerLogs", **tagged("pii=false"))], job="tail", **described("Watches for orders")),
            dataset_event(1, table("customers", **schema("id int, email text, email_hash text"))),
            dataset_event(1, dataset(ELSEWHERE, "crm.leads", **schema("id int, email text"))),
            dataset_event(1, file("warehouse/secretpath", **symlinks("visits"))),
            dataset_event(1, table("orders_gone", **schema("lost int"), **lifecycle("DROP"))),
            dataset_event(1, dataset("odd://x", "%%%")),
            *(dataset_event(1, table(name)) for name in FOREIGN),
        ]
    )
    module_api.settle()
    return module_api


@pytest.mark.parametrize(
    ("text", "first", "field"),
    [
        ("fct orders", "fct_orders", "name"),
        ("orders fct", "fct_orders", "name"),
        ("FctOrders", "fct_orders", "name"),
        ("fctorders", "fct_orders", "name"),
        ("shop.public.fct_orders", "fct_orders", "name"),
        ("public.orders", "orders", "name"),
        ("daily revenue", "dailyRevenue", "name"),
        ("dailyrev", "dailyRevenue", "name"),
        ("server logs", "HTTPServerLogs", "name"),
        ("archive 202", "orders_archive_2024", "name"),
        ("cust", "customers", "name"),
        ("secretpath", "visits", "aliases"),
        ("gold", "orders", "tags"),
        ("pii", "orders.email", "tags"),
        ("team:analytics", "fct_orders", "owners"),
        ("paid invoice", "dailyRevenue", "description"),
        ("revenue paid", "dailyRevenue", "description"),
        ("customers.email", "customers.email", "name"),
        ("leads email", "leads.email", "name"),
        ("customers email hash", "customers.email_hash", "name"),
        ("postgres://db:5432/shop.public.orders", "orders", "name"),
        ("postgresql://db/shop.public.fct_ord", "fct_orders", "name"),
        ("postgres://db:5432/shop.public.customers.email", "customers.email", "name"),
        ("build", "build_facts", "name"),
        ("mysql other", ELSEWHERE, "name"),
        ("%%%", "%%%", "name"),
    ],
)
def test_what_comes_first(estate, text, first, field):
    (hit,) = search(estate, text, f"nodes {{ matchedField entity {{ {HIT} }} }}", first=1)["nodes"]

    assert (shown(hit["entity"]), hit["matchedField"]) == (first, field)


@pytest.mark.parametrize(
    "text", ["ordrs", "oders", "rders", "ordesr", "roders", "orfers", "ordeers", "xorders", "odrers"]
)
def test_a_typing_mistake_is_forgiven(estate, text):
    assert hits(estate, text) == hits(estate, "orders")


def test_a_mistake_is_forgiven_beside_other_words_and_in_an_unfinished_one(estate):
    assert hits(estate, "fct ordrs") == hits(estate, "orders_fct") == ["fct_orders"]
    assert hits(estate, "cusot") == ["customers"]
    assert hits(estate, "odrrs") == hits(estate, "fcx") == []


@pytest.mark.parametrize(
    ("text", "name"),
    list(
        zip(["generales", "STRASSE", "lodz", "клиент", "注文", "주문", "πελατες", "किताब", "ใหม่"], FOREIGN, strict=True)
    ),
)
def test_any_script_with_or_without_accents(estate, text, name):
    assert hits(estate, text) == hits(estate, name) == [name]


def test_one_letter_finds_the_labels_that_begin_with_it_first(estate):
    assert hits(estate, "o", types=["ASSET"])[:3] == ["orders", "orders_archive_2024", "fct_orders"]


def test_one_character_of_a_script_without_spaces(estate):
    assert hits(estate, "歴") == hits(estate, "客") == ["顧客注文履歴"]
    assert hits(estate, "注客") == []


def test_an_exact_name_comes_first_then_labels_then_descriptions(estate):
    assert hits(estate, "orders") == ["orders", "orders", "fct_orders", "orders_archive_2024", "tail"]
    assert hits(estate, "email")[3:] == ["customers.email_hash"]


@pytest.mark.parametrize(
    "text", ['"', "'", "a' OR '1'='1", "*", "NOT", "( AND", "x:*", "\\", "!&|", "\x00", "\ud800", "z" * 8000]
)
def test_text_is_never_syntax(estate, text):
    assert "orders" not in hits(estate, text)


def test_filters(estate):
    system = estate.asset(dataset(ELSEWHERE, "crm.leads"), "system { id }")["system"]["id"]

    assert hits(estate, "orders", types=["JOB"]) == ["orders", "tail"]
    assert hits(estate, "orders", types=[]) == hits(estate, "orders", systemId="SystemOfRecord:999") == []
    assert hits(estate, "email", systemId=system) == ["leads.email"]
    assert hits(estate, "orders", owner="Team:Sales") == hits(estate, "", tag={"key": "GOLD"}) == ["orders"]
    assert hits(estate, "", tag={"key": "tier", "value": "1"}) == ["fct_orders"]
    assert hits(estate, "", tag={"key": "tier", "value": "2"}) == []
    assert hits(estate, "", tag={"key": "pii"}) == ["orders.email"]
    assert hits(estate, "", tag={"key": "pii", "value": "false"}) == ["HTTPServerLogs"]
    assert hits(estate, "gone") == hits(estate, "lost") == []
    assert hits(estate, "gone", includeArchived=True) == ["orders_gone"]


def test_counts(estate):
    def counts(text):
        lists = " ".join(f"{each} {{ value count }}" for each in ("types", "systems", "tags", "owners"))
        facets = search(estate, text, f"facets {{ {lists} }}", first=0)["facets"]
        return [{each["value"]: each["count"] for each in values} for values in facets.values()]

    assert counts("email") == [{"COLUMN": 4}, {"postgres://db:5432": 3, ELSEWHERE: 1}, {"pii": 1}, {}]
    assert counts("orders.email") == [{"COLUMN": 1}, {"postgres://db:5432": 1}, {"pii": 1}, {}]
    assert counts("orders") == [
        {"ASSET": 3, "JOB": 2},
        {"postgres://db:5432": 3},
        {"gold": 1, "tier=1": 1},
        {"team:analytics": 1, "team:sales": 1},
    ]


def every_page(api, text, size):
    found, after = [], None
    while True:
        page = search(api, text, "nodes { entity { id } } pageInfo { hasNextPage endCursor }", first=size, after=after)
        found += [each["entity"]["id"] for each in page["nodes"]]
        if not page["pageInfo"]["hasNextPage"]:
            return found
        after = page["pageInfo"]["endCursor"]


@pytest.mark.parametrize("text", ["", "o", "orders", "email", "id", "customers email"])
def test_pages_of_any_size_give_the_same_hits(estate, text):
    assert every_page(estate, text, 1) == every_page(estate, text, 3) == every_page(estate, text, 1000) != []


def test_more_hits_than_are_ranked_at_once(api):
    api.send_batch([dataset_event(1, table(f"part_{number}", **schema("part_id int"))) for number in range(1_100)])
    api.send(dataset_event(2, table("part")))
    api.settle()

    found = every_page(api, "part", 170)

    assert found[0] == api.id(table("part"))
    assert len(found) == len(set(found)) == search(api, "part", "totalCount")["totalCount"] == 2_201


def test_a_table_comes_before_any_number_of_columns_of_its_name(api):
    def own(number):
        return {"schema": {"fields": [{"name": "vendor", "description": f"Number {number}"}]}}

    api.send_batch([dataset_event(1, table(f"t{number}", **own(number))) for number in range(1_100)])
    api.settle()
    api.send(dataset_event(2, table("vendor")))
    api.settle()

    for text in ("vendor", "vend"):
        assert search(api, text, "nodes { entity { id } }")["nodes"][0]["entity"]["id"] == api.id(table("vendor"))


def test_a_qualified_name_comes_before_names_that_only_have_its_words(api):
    api.send(
        dataset_event(1, table("public_address_backup", **schema("customer_email text, address text"))),
        dataset_event(1, table("address", **schema("address text"))),
        dataset_event(1, table("customer", **schema("email text"))),
        *(dataset_event(1, dataset(f"s3://{bucket}", "raw/gnus")) for bucket in "abc"),
    )
    api.settle()

    assert hits(api, "public.address")[0] == "address"
    assert hits(api, "customer.email") == ["customer.email", "public_address_backup.customer_email"]
    assert hits(api, "address.address")[0] == "address.address"
    assert every_page(api, "address.address", 1) == every_page(api, "address.address", 100)
    assert every_page(api, "s3://b/raw/gnus", 5)[0] == api.id(dataset("s3://b", "raw/gnus"))


def test_a_word_that_has_gone_is_a_typing_mistake_again(api):
    api.send(dataset_event(1, table("giraffes")), dataset_event(1, table("girafes", **described("About zebars"))))
    api.send(dataset_event(1, table("zebras")))
    api.settle()
    assert (hits(api, "girafes"), hits(api, "zebars")) == (["girafes"], ["girafes"])

    api.send(dataset_event(2, table("girafes", **described("Misspelt"), **lifecycle("DROP"))))
    api.settle()

    assert hits(api, "girafes") == ["giraffes"]
    assert hits(api, "girafes", includeArchived=True) == ["girafes"]
    assert hits(api, "zebars", includeArchived=True) == ["zebras"]


def test_a_tag_without_a_value_is_a_true_one(api):
    api.send(dataset_event(1, table("a", **tagged("gdpr"))), dataset_event(1, table("b")))
    api.edit("annotationSet", entityId=api.id(table("b")), input={"tags": [{"key": "gdpr"}]})

    assert hits(api, "", tag={"key": "gdpr", "value": "true"}) == hits(api, "", tag={"key": "gdpr"}) == ["a", "b"]
    assert api.query("{ tags { nodes { key count } } }")["tags"]["nodes"] == [{"key": "gdpr", "count": 2}]
    assert hits(api, "true") == []


def test_what_is_refused(estate):
    cursor = estate.query("{ assets(first: 1) { pageInfo { endCursor } } }")["assets"]["pageInfo"]["endCursor"]
    query = SEARCH.replace("SELECTION", "nodes { matchedField }")

    assert "another list" in estate.error(query, text="a", after=cursor)[1]
    assert "limit" in estate.error(query, text="a", first=1001)[1]
    assert "limit" in estate.error(query, text="a" * 8001)[1]
