"""libpq's connection options, against a server that wants TLS and a password, as hosted ones do."""

import asyncio
import json
import shutil
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

from domain.errors import InvalidInputError
from persistence.engine.dialects.postgresql_url import PostgresUrl
from tests.conftest import missing
from tests.support.client import serving
from tests.support.events import run
from tests.support.gateway import HOST, write_certificate
from tests.support.postgres import USER, Postgres, fetch, find_binaries
from tests.support.processes import catchment, server

PASSWORD = "hunter2"
NEON = "sslmode=require&channel_binding=require"
ORDINARY = (
    "sslmode=require&connect_timeout=10&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5"
    "&tcp_user_timeout=9000&channel_binding=prefer&gssencmode=disable&sslsni=1&sslcompression=0&sslcertmode=allow"
    "&sslnegotiation=postgres&target_session_attrs=read-write&load_balance_hosts=random&client_encoding=auto"
    "&fallback_application_name=lineage&options=-c%20work_mem%3D8MB&gssdelegation=0&replication=false"
    "&min_protocol_version=3.0&max_protocol_version=latest&ssl_min_protocol_version=TLSv1.2&pgbouncer=true"
)
COMMANDS = pytest.mark.parametrize("command", [("token", "list", "--database"), ("crawl",)], ids=["database", "crawl"])


@dataclass
class Hosted:
    postgres: Postgres
    certificate: Path
    key: Path

    def url(self, options="", hosts=None, user="owner"):
        options = options.format(certificate=self.certificate, key=self.key, port=self.postgres.port)
        return f"postgresql://{user}:{PASSWORD}@{hosts or f'{HOST}:{self.postgres.port}'}/shop?{options}"


@pytest.fixture(scope="module")
def hosted(pytestconfig):
    binaries = find_binaries() or missing(pytestconfig, "PostgreSQL, since initdb was not found.")
    with Postgres.started(binaries) as postgres:
        certificate, key = write_certificate(postgres.folder)
        key.chmod(0o600)
        if USER:
            shutil.chown(key, USER)
        for role in ("owner", "certified"):
            fetch(postgres.url("postgres"), f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
        fetch(postgres.url("postgres"), "CREATE DATABASE shop OWNER owner")
        (postgres.folder / "data/pg_hba.conf").write_text(
            f"local all all trust\nhostssl all owner {HOST}/32 scram-sha-256\n"
            f"hostssl all certified {HOST}/32 scram-sha-256 clientcert=verify-ca\n"
        )
        postgres.stop("fast")
        with socket.create_server((HOST, 0)) as listener:
            postgres.port = listener.getsockname()[1]
        files = f"-c ssl_cert_file={certificate} -c ssl_key_file={key} -c ssl_ca_file={certificate}"
        postgres.start(f"-c listen_addresses={HOST} -c ssl=on {files}")
        yield Hosted(postgres, certificate, key)


@pytest.fixture(autouse=True)
def _no_files_of_the_developer(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def trusted(hosted, monkeypatch):
    """The system trusts the server's certificate, as it does a public authority's."""
    monkeypatch.setenv("SSL_CERT_FILE", str(hosted.certificate))


@pytest.fixture
def silent():
    """An address that takes connections and never answers."""
    with socket.create_server((HOST, 0)) as listener:
        yield f"{HOST}:{listener.getsockname()[1]}"


def connected(url, look, seconds=60):
    async def connect():
        connection = await PostgresUrl(url).connect(seconds)
        try:
            return await connection.fetchval(look) if isinstance(look, str) else look(connection)
        finally:
            await connection.close()

    return asyncio.run(connect())


def refusal(*arguments):
    result = catchment(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout, PASSWORD in line) == (1, "", False)
    return line


@pytest.mark.usefixtures("trusted")
@pytest.mark.parametrize("options", [ORDINARY, NEON, "sslrootcert=system"], ids=["ordinary", "neon", "system"])
def test_a_hosted_database_is_served_and_crawled(hosted, options):
    url = hosted.url(options)
    with serving(url) as api:
        api.send(run(1, "a", "b"))
        assert api.links() == ["a>b"]

    crawled = catchment("crawl", url)

    assert crawled.returncode == 0, crawled.stderr
    assert json.loads(crawled.stdout.splitlines()[1])["dataset"]["namespace"].endswith(f":{hosted.postgres.port}")


def test_the_server_s_own_event_loop_takes_them_too(hosted):
    url = hosted.url(ORDINARY)
    with server("--database", url, CATCHMENT_ADMIN_TOKEN="t" * 32) as running, running.client("t" * 32) as api:
        api.send(run(1, "a", "b"))


@COMMANDS
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (NEON, "add sslrootcert=FILE with its authority, or write channel_binding=prefer"),
        ("sslrootcert=system", "certificate verify failed"),
        (
            "gssencmode=require",
            "gssencmode cannot be honoured unless it is disable or prefer. To encrypt with TLS, write sslmode",
        ),
        ("target_session_attrs=standby", "does not match target_session_attrs=standby"),
        ("no_such_option=1", '"no_such_option"'),
    ],
)
def test_a_refusal_is_one_line_that_names_its_cause(hosted, command, options, cause):
    assert cause in refusal(*command, hosted.url(options))


def test_the_server_s_database_takes_no_encoding_that_would_lose_names(hosted):
    url = hosted.url("client_encoding=LATIN1")

    assert "client_encoding must be UTF8" in refusal("token", "list", "--database", url)
    assert catchment("crawl", url).returncode == 0


@pytest.mark.parametrize(
    "options",
    [
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "sslsni=0",
        "sslcertmode=require",
        "sslcrldir=lists",
        "gssdelegation=1",
        "replication=database",
        "min_protocol_version=3.2",
        f"oauth_client_secret={PASSWORD}",
        f"scram_client_key={PASSWORD}",
        f"sslmode={PASSWORD}",
        f"connect_timeout={PASSWORD}",
        f"service={PASSWORD}",
        "sslmode=verify-full",
        "sslrootcert=absent.pem&sslmode=verify-full",
        "sslrootcert=system&sslmode=require",
        "sslnegotiation=direct",
        "channel_binding=require&sslmode=disable",
        "channel_binding=require&host=/absent",
        f"hostaddr={HOST}&sslrootcert=system",
        "port=1,2",
        "keepalives_count=999999",
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(hosted, options):
    with pytest.raises(InvalidInputError, match=f"option {options.partition('=')[0]}") as refused:
        connected(hosted.url(options), "SELECT 1")

    assert PASSWORD not in str(refused.value)


@pytest.mark.parametrize("password", ["1/{}", "1?{}", "1?{}=x", "1?x={}", "x#{}", "x@{}", "x@{}/x", "x@{}?x", "{}%00"])
def test_a_password_that_is_not_encoded_is_refused_unquoted(password):
    with pytest.raises(InvalidInputError, match="percent-encode") as refused:
        PostgresUrl(f"postgresql://me:{password.format(PASSWORD)}@{HOST}/shop")

    assert PASSWORD not in str(refused.value)


def test_channel_binding_is_met_by_the_certificate_and_its_name(hosted, monkeypatch):
    assert connected(hosted.url(NEON + "&sslrootcert={certificate}"), "SELECT 1") == 1

    with pytest.raises(ConnectionError, match=r"channel_binding.*Hostname mismatch"):
        connected(hosted.url(NEON + "&sslrootcert={certificate}&host=localhost"), "SELECT 1")

    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(ConnectionError, match=r"channel_binding.*self.signed"):
        connected(hosted.url("sslmode=require"), "SELECT 1")


@pytest.mark.parametrize("options", ["ssl=true", "ssl=require"])
def test_other_drivers_spelling_of_sslmode_outranks_the_variable(hosted, monkeypatch, options):
    monkeypatch.setenv("PGSSLMODE", "disable")

    assert connected(hosted.url(options), "SELECT 1") == 1


@pytest.mark.usefixtures("trusted")
def test_the_other_tls_options_hold_beside_the_system_s_authorities(hosted):
    options = "sslrootcert=system&sslcert={certificate}&sslkey={key}&ssl_max_protocol_version=TLSv1.2"
    version = "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"

    assert connected(hosted.url(options, user="certified"), version) == "TLSv1.2"


@pytest.mark.parametrize(
    ("options", "setting", "value"),
    [
        ("fallback_application_name=b", "application_name", "b"),
        ("application_name=a@b&fallback_application_name=b", "application_name", "a@b"),
        ("options=-c%20work_mem%3D7MB", "work_mem", "7MB"),
        ("search_path=lineage", "search_path", "lineage"),
    ],
)
def test_settings_reach_the_server(hosted, options, setting, value):
    assert connected(hosted.url(options), f"SHOW {setting}") == value


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="These are Linux's names")
def test_keepalives_reach_the_socket(hosted):
    def look(connection):
        read = connection._transport.get_extra_info("socket").getsockopt
        names = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT, socket.TCP_USER_TIMEOUT)
        return [read(socket.SOL_SOCKET, socket.SO_KEEPALIVE), *(read(socket.IPPROTO_TCP, name) for name in names)]

    assert connected(hosted.url(ORDINARY), look) == [1, 30, 10, 5, 9000]
    assert connected(hosted.url("keepalives=0"), look)[0] == 0


def test_connect_timeout_is_each_host_s_own(hosted, silent):
    hosts = f"{silent},{HOST}:{hosted.postgres.port}"

    # In the caller's own time, no host could answer.
    assert connected(hosted.url("connect_timeout=2", hosts), "SELECT 1", seconds=1e-6) == 1
    assert connected(hosted.url("connect_timeout=0"), "SELECT 1", seconds=1e-6) == 1


@pytest.mark.parametrize(
    "options", [f"host={HOST}&port={{port}}", f"hostaddr={HOST}&port={{port}}&target_session_attrs=prefer-standby"]
)
def test_options_outrank_the_host_before_them(hosted, silent, options):
    assert connected(hosted.url(options, silent), "SELECT 1") == 1


def test_a_service_lies_between_the_url_and_the_variables(hosted, tmp_path, monkeypatch):
    (tmp_path / ".pg_service.conf").write_text(
        f"[shop]\nhost={HOST}\nport={hosted.postgres.port}\nuser=owner\ndbname=absent\napplication_name=service\n"
        "[strict]\ngssencmode=require\n"
    )
    monkeypatch.setenv("PGAPPNAME", "variable")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)

    assert connected("postgresql:///shop?service=shop", "SHOW application_name") == "service"
    assert f":{hosted.postgres.port}. Tables" in catchment("crawl", "postgresql:///shop?service=shop").stderr
    assert "gssencmode" in refusal("crawl", hosted.url("service=strict"))


@pytest.mark.parametrize(
    ("rest", "servers"),
    [
        ("[::1]:6432,db/shop", [("::1", 6432), ("db", 5432)]),
        ("%2Frun%2Fdb:6432/shop", [("/run/db", 6432)]),
        ("/shop?host=/cloudsql/project:region:db&user=job@project.iam", [("/cloudsql/project:region:db", 5432)]),
        ("me%40server:[x]@a,b?port=6432", [("a", 6432), ("b", 6432)]),
    ],
)
def test_every_way_to_write_a_host(rest, servers):
    assert PostgresUrl(f"postgres://{rest}").servers == servers
