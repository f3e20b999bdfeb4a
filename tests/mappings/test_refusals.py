import pytest

from tests.support.mappings import built_in, data_source, rule, rule_input, source_input, technology


@pytest.fixture(scope="module")
def api(module_api):
    return module_api


@pytest.fixture(scope="module")
def made(api):
    store = technology(api, "Store", "Shelf Box", recursiveLevel="Shelf")
    depot = data_source(api, "Depot", "depot:99", technologyId=store)
    return {"technology": store, "dataSource": depot, "mappingRule": rule(api, "store://", store, dataSourceId=depot)}


@pytest.mark.usefixtures("made")
@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"name": " "}, ("INVALID", "input.name")),
        ({"name": "STORE"}, ("NAME_TAKEN", "input.name")),
        ({"name": "PostgreSQL"}, ("NAME_TAKEN", "input.name")),
        ({"levels": []}, ("INVALID", "input.levels")),
        ({"levels": ["Folder", "folder"]}, ("INVALID", "input.levels")),
        ({"levels": ["Folder", ""]}, ("INVALID", "input.levels")),
        ({"recursiveLevel": "Folder"}, ("INVALID", "input.recursiveLevel")),
        ({"separator": ""}, ("INVALID", "input.separator")),
    ],
)
def test_a_technology_that_cannot_work_is_refused(api, fields, refusal):
    assert api.refusal("technologyCreate", input={"name": "New", "kind": "OTHER", "levels": ["A"], **fields}) == refusal


@pytest.mark.usefixtures("made")
@pytest.mark.parametrize(
    ("address", "refusal"),
    [
        ({"host": "DEPOT", "port": 99}, ("IN_USE", "input.addresses.0")),
        ({"host": ""}, ("INVALID", "input.addresses.0.host")),
        ({"host": "postgres://"}, ("INVALID", "input.addresses.0.host")),
        ({"host": "postgres://me:hunter2@db/shop"}, ("INVALID", "input.addresses.0.host")),
        ({"host": "db", "port": 70000}, ("INVALID", "input.addresses.0.port")),
        ({"host": "db:1", "port": 2}, ("INVALID", "input.addresses.0.port")),
    ],
)
def test_an_address_that_cannot_work_is_refused(api, address, refusal):
    assert api.refusal("dataSourceCreate", input=source_input("New", address)) == refusal


def test_a_rule_that_cannot_work_is_refused(api, made):
    def refusal(*arguments, **fields):
        return api.refusal("mappingRuleCreate", input=rule_input(*arguments, **fields))

    store = made["technology"]
    assert refusal(" ", store) == refusal("store://*", store) == ("INVALID", "input.namespace")
    assert refusal("STORE://", store) == ("NAME_TAKEN", "input.namespace")
    assert refusal("x", made["dataSource"]) == ("NOT_FOUND", "input.technologyId")
    assert refusal("x", store, dataSourceId="DataSource:99") == ("NOT_FOUND", "input.dataSourceId")
    assert refusal("x", built_in(api, "Airflow")) == ("INVALID", "input.technologyId")
    assert refusal("x", built_in(api, "MySQL"), dataSourceId=made["dataSource"]) == ("INVALID", "input.dataSourceId")
    assert api.refusal("technologyUpdate", id=store, input={"kind": "ETL_TOOL"}) == ("IN_USE", "input.kind")
    assert api.refusal("technologyUpdate", id=store, input={"levels": ["Box"]}) == ("INVALID", "input.recursiveLevel")


def test_what_is_built_in_or_in_use_cannot_be_deleted(api, made):
    rules = api.query("{ mappingRules { id } }")["mappingRules"]

    assert api.refusal("mappingRuleDelete", id=rules[-1]["id"]) == ("READ_ONLY", "id")
    assert api.refusal("technologyUpdate", id=built_in(api, "Kafka"), input={"name": "x"}) == ("READ_ONLY", "id")
    assert api.refusal("technologyDelete", id=made["technology"]) == ("IN_USE", "id")
    assert api.refusal("dataSourceDelete", id=made["dataSource"]) == ("IN_USE", "id")
    assert [api.node(each["id"]) for each in rules] == rules


def test_changes_are_audited(api):
    source = data_source(api, "Old", "S3A://Bucket", "Host:1")
    api.edit("dataSourceUpdate", id=source, input=source_input("New"))
    assert api.edit("dataSourceDelete", "deletedIds", id=source) == {"deletedIds": [source]}

    log = api.query("query($id: ID) { auditLog(entityId: $id) { nodes { action after } } }", id=source)["auditLog"]
    addresses = [{"host": "s3://Bucket", "port": None}, {"host": "Host", "port": 1}]
    assert [tuple(entry.values()) for entry in log["nodes"]] == [
        ("dataSourceDelete", None),
        ("dataSourceUpdate", {"name": "New", "technologyId": None, "addresses": []}),
        ("dataSourceCreate", {"name": "Old", "technologyId": None, "addresses": addresses}),
    ]
    assert api.node(source) is None
