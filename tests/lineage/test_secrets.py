import pytest
from sqlalchemy import select
from sqlmodel import SQLModel

from persistence.database.blobs import decompress
from tests.lineage.secret_cases import EVENT_PARTS, INNOCENT, INNOCENT_SQL, SECRET, SECRETS
from tests.support.events import DATABASE, columns, dataset, run, source, table

LEAKS = [
    {"query": f"alter role etl password E'{SECRET}'"},
    {"query": f'create user etl PASSWORD = "{SECRET}"'},
    {"query": f"create user etl identified with mysql_native_password by '{SECRET}'"},
    {"query": f"set s3_secret_access_key={SECRET}; set password={SECRET}; select 1"},
    {"query": f"copy t from 's3://b/k' master_symmetric_key '{SECRET}'"},
    {"bash_command": f"mysql -h db -u etl -p{SECRET} shop && curl -s -u etl:{SECRET} https://api"},
    {"password": SECRET},
    {"config": {"database.password": SECRET, "apiKey": SECRET, "AWS_SECRET_ACCESS_KEY": SECRET}},
    {"fs.azure.account.key.store.example.com": SECRET, "accessToken": SECRET, "db_pwd": SECRET},
    {"credentials": {"user": "x", "values": [SECRET]}},
    {"environmentVariables": [{"name": "DB_PASSWORD", "value": SECRET}]},
    {"tags": [{"key": "token", "value": SECRET}]},
    {"uri": f"postgres://user:{SECRET}@db:5432/shop"},
    {"uri": f"mysql://user:p@ss/{SECRET}@db/shop"},
    {"uri": f"redis://:{SECRET}@cache"},
    {"uri": f"https://{SECRET}@git.example.com/repo"},
    {"uri": f"jdbc:sqlserver://db;user=x;Password={SECRET};encrypt=true"},
    {"uri": f"jdbc:oracle:thin:scott/{SECRET}@db"},
    {"uri": f"https://store.example.com/a?sv=1&sig={SECRET}"},
    {"dsn": f"host=db password={SECRET} user=x"},
    {"Parameters": [{"ParameterKey": "DbPassword", "ParameterValue": SECRET}], "PWD": f"/{SECRET}"},
    {"command": f"psql --password {SECRET} && curl -H 'Authorization: Bearer {SECRET}'"},
    {"message": f'Cannot connect with {{"password": "{SECRET}"}}'},
    {"sourceCode": f'reader.option("password", "{SECRET}"); connect(token="{SECRET}"); env["API_KEY"] = "{SECRET}"'},
    {"query": f"create table t (x int) with ('connector' = 'jdbc', 'password' = 'it''s {SECRET}')"},
    {"query": f"""with ('properties.sasl.jaas.config' = 'Login required password="{SECRET}";')"""},
    {"query": f"create user mapping for me server s options (user 'x', password '{SECRET}')"},
    {"query": f"copy t from 's3://b/k' credentials 'aws_access_key_id=A;aws_secret_access_key={SECRET}'"},
    {"query": f"select * from dblink('host=db password={SECRET}', 'select 1')"},
    {"uri": f"snowflake://me@example.com:{SECRET}@account/db", "other": f"postgres://u:123/a'{SECRET}@db"},
    {"uri": f"https://api.example.com/v1?key={SECRET * 3}"},
    {"pass": SECRET, "dbPass": SECRET, "STRIPE_KEY": SECRET, "s3.sse.key": SECRET, "token_value": SECRET},
    {"PGPASSWORD": SECRET, "tokens": [SECRET], "variables": [{"Name": "DB_PASSWORD", "Value": SECRET}]},
    {"arguments": ["--password", SECRET, "--verbose"], "conf": [["spark.db.password", SECRET]]},
    {"yaml": f"user: x\npassword: {SECRET}\nX-Api-Key: {SECRET}", "scala": f"Map(password -> {SECRET})"},
    {"dsn": f"host=db password = {SECRET} user=x", "odbc": f"Uid=x; Pwd = {SECRET};"},
    {"twice": f'{{\\"password\\": \\"{SECRET}\\"}}'},
    {"pem": f"-----BEGIN PRIVATE KEY-----\n{SECRET * 9}\n-----END PRIVATE KEY-----"},
    {"query": f"-- don't log\nselect * from dblink('host=db password={SECRET}', 'select 1')"},
    {"query": f"SET fs.s3a.secret.key={SECRET}; create user x identified by {SECRET}"},
    {"query": f':setvar DbPassword {SECRET}\n:connect db -U sa -P "{SECRET}"\nselect 1'},
    {"query": f"DEFINE pwd = {SECRET}\n\\set api_token '{SECRET}'\nselect 1"},
    {"query": f"do $$ begin execute format('alter role %I password %L', lower(a), '{SECRET}'); end $$"},
    {"query": f"select f('alter role x password ' || quote_literal('{SECRET}'), 'h password=' || '{SECRET}')"},
    {"query": f"\\setenv PGPASSWORD {SECRET}\n\\! PGPASSWORD={SECRET} pg_dump x\n\\set password 'it''s{SECRET}'"},
    {"query": f'def pwd = {SECRET}\n:setvar Password "${SECRET}"\nselect 1'},
    {"query": f"create credential c with secret=N'{SECRET}'; alter user x password=$${SECRET}$$"},
    {"query": f'create table t using jdbc options (url "jdbc:h2:mem", password "{SECRET}")'},
]
HARMLESS = [
    {"query": "update users set password=other.password from other"},
    {"bash_command": "mysql -h db -p shop && mkdir -pv out"},
    {"query": """select password "hash", token "Token" from secrets "s" where credential_type = 'oauth'"""},
    {"query": """update u set password = "new", u.token=other where CUSTOMER_KEY = 'x' order by token, 'a'"""},
    {"compiled_code": "-- join\nselect 1 from a join b on a.token=b.token"},
    {"tags": [{"key": "contains_credentials", "value": "false"}], "results": {"pass": 12}, "PARTITION_KEY": "day"},
    {"message": 'Unexpected token "FROM"', "tasks": {"rotate_secrets": {"operator": "Bash"}}},
    {"columns": ["password", "email"], "sourceCode": 'token = fetch(); frame.select("token", "user")'},
    {"unique_key": "id", "partitionKey": "day", "max_tokens": 5, "secretary": "office", "has_password": True},
    {"tags": [{"key": "tier", "value": "gold"}, {"key": "secret", "value": "false"}]},
    {"PWD": "/opt/airflow", "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp.json"},
    {"uri": "abfss://container@account.example.com/a?format=csv", "peer": "http://host:8080/users/me@example.com"},
    {"query": 'select password, token from a join b on a.token=b.token and "a"."secret" = "b"."secret"'},
    {"query": "select 'Your password: ' || x || '!' from t where customer_key = 'abc'"},
    {"description": "Token: the id of a session. Holds no password."},
]


def stored_text(api):
    async def dump(db):
        return [
            value
            for each in SQLModel.metadata.tables.values()
            for row in await db.rows(select(each))
            for value in row.as_dict().values()
        ]

    values = api.with_database(dump)
    return "\n".join(decompress(value).decode() if isinstance(value, bytes) else str(value) for value in values)


def test_secrets_are_blanked_before_anything_is_stored(api):
    for number, leak in enumerate(LEAKS):
        api.send(run(number, [table("a", custom=leak)], "b", run_facets={"custom": leak}, custom=leak))

    stored = stored_text(api)

    assert "postgres://user:***@db:5432/shop" in stored
    assert [line for line in stored.splitlines() if SECRET in line] == []


@pytest.mark.parametrize("facet", HARMLESS, ids=str)
def test_what_is_no_secret_is_kept(module_api, facet):
    name = str(HARMLESS.index(facet))
    module_api.send(run(1, job=name, custom=facet))

    assert module_api.job(name, "facets") == {"facets": {"custom": facet}}


def test_a_column_may_be_called_password(api):
    api.send(run(1, "a", [table("b", **columns(password=source("a", "api_key", "IDENTITY")))]))

    assert api.relations() == ["a.api_key>b.password IDENTITY"]


def test_a_namespace_with_a_password_is_found_again_without_showing_it(api):
    leaky = dataset(f"postgres://user:{SECRET}@db", "shop.public.a")
    api.send(run(1, [leaky], "b"))

    assert api.asset(leaky, "namespace system { name }") == {
        "namespace": "postgres://user:***@db",
        "system": {"name": "postgres://db:5432"},
    }


def test_what_was_harmless_in_one_place_is_blanked_in_another(api):
    entries = [{"user": "etl", "phrase": "open-sesame"}]
    pairs = [{"key": "tier", "value": "gold"}, {"key": "password", "other": "x"}]
    api.send(run(1, job="first", custom={"accounts": entries, "tags": pairs}))
    api.send(run(2, custom={"credentials": entries, "tags": [{"key": "password", "value": "gold"}]}, job="second"))

    assert api.job("second", "facets")["facets"]["custom"] == {
        "credentials": [{"user": "***", "phrase": "***"}],
        "tags": [{"key": "password", "value": "***"}],
    }


def test_secrets_of_every_kind_are_blanked(api):
    for number, facet in enumerate(SECRETS):
        api.send(run(number, job=f"facet-{number}", custom=facet))
    for number, part in enumerate(EVENT_PARTS):
        event = run(number, part.get("inputs", []), "b", job=f"part-{number}", run_facets=part.get("run"))
        event["job"]["facets"] = part.get("job", {})
        api.send(event)

    assert [line for line in stored_text(api).splitlines() if SECRET in line] == []


def test_what_only_looks_like_a_secret_is_kept(api):
    facets = {f"case{number}": facet for number, facet in enumerate(INNOCENT)}
    api.send(run(1, **facets))

    assert api.job("job", "facets") == {"facets": facets}


def test_a_vendor_s_token_is_blanked_under_any_name(api):
    # Put together here, so that no scanner takes this file for a leak.
    tails = {"ghp_": "a1" * 18, "xoxb-": "1" * 12 + "-abc", "dapi": "0f" * 16, "eyJ": "hbGciOiJIUzI1.eyJzdWIi.c2ln"}
    tokens = [start + tail for start, tail in tails.items()]
    api.send(run(1, custom={"alone": tokens, "message": f"Refused {tokens[0]}.", "query": f"select '{tokens[1]}'"}))

    assert api.job("job", "facets")["facets"]["custom"] == {
        "alone": ["***"] * 4,
        "message": "Refused ***.",
        "query": "select '***'",
    }


def test_innocent_sql_is_stored_unchanged_and_gives_its_lineage(api):
    api.send(run(1, [dataset(DATABASE, "d.p.s")], [dataset(DATABASE, "d.p.t")], sql={"query": INNOCENT_SQL}))

    assert api.job("job", "code { text }") == {"code": {"text": INNOCENT_SQL}}
    assert "s.a>t.x IDENTITY" in [each.replace("d.p.", "") for each in api.relations()]


@pytest.mark.parametrize("key", [f"'{SECRET}'", f"'it''s\n{SECRET}'", f"$${SECRET}$$", "x'68756e74'"])
def test_blanked_sql_keeps_its_lines_and_its_lineage(api, key):
    query = f"insert into b (x)\nselect pgp_sym_decrypt(y, {key})\nfrom a /* connect scott/{SECRET}@db */"
    api.send(run(1, "a", "b", sql={"query": query, "dialect": "postgres"}))

    stored = api.job("job", "code { text }")["code"]["text"]

    assert (SECRET in stored, "6875" in stored, stored.count("\n")) == (False, False, query.count("\n"))
    assert api.relations() == ["a.y>b.x TRANSFORMATION"]
