"""Reads a PostgreSQL URL as libpq does. asyncpg alone would send the options that it does not know to the server.

No message here quotes a value, since a password that was not percent-encoded may have spilled into any of them.
"""

import configparser
import os
import random
import re
import socket
import ssl
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

import asyncpg

from domain.errors import InvalidInputError

Options = dict[str, str]

_URL = re.compile(r"[\w+]+://(?:([^:@/?#]*)(?::([^@/?#]*))?@)?([^@/?#]*)(?:/([^@?#]*))?(?:\?([^#]*))?")
_HOST_AND_PORT = re.compile(r"(\[.+\]|[^:]*):(\d*)")
_NOT_VALID = "The database URL is not valid: check its host and port, and percent-encode any @ / ? & or # in its values"

_TLS_VERSIONS = ("TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
_CHOICES = {
    "channel_binding": ("disable", "prefer", "require"),
    "gsslib": ("gssapi", "sspi"),
    "load_balance_hosts": ("disable", "random"),
    "requiressl": ("0", "1"),
    "ssl_max_protocol_version": _TLS_VERSIONS,
    "ssl_min_protocol_version": _TLS_VERSIONS,
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "target_session_attrs": ("any", "read-write", "read-only", "primary", "standby", "prefer-standby"),
}
_VERIFY = "sslmode=verify-full&sslrootcert=system (or sslrootcert=FILE)"
_USE_A_PASSWORD = "Sign in with a password or a client certificate"
# What asyncpg cannot do: the values that do not ask for it, and what to write instead.
_LACKING: dict[str, tuple[tuple[str, ...], str]] = {
    "gssdelegation": (("0",), "Remove it"),
    "gssencmode": (("disable", "prefer"), f"To encrypt with TLS, write {_VERIFY} instead"),
    "min_protocol_version": (("3.0",), "Remove it"),
    "oauth_client_id": ((), _USE_A_PASSWORD),
    "oauth_client_secret": ((), _USE_A_PASSWORD),
    "oauth_issuer": ((), _USE_A_PASSWORD),
    "oauth_scope": ((), _USE_A_PASSWORD),
    "replication": (("0", "false", "no", "off"), "Remove it"),
    "require_auth": ((), f"So that only the true server is given the password, write {_VERIFY} instead"),
    "requirepeer": ((), "Remove it, and keep the socket in a folder to which only the server can write"),
    "scram_client_key": ((), _USE_A_PASSWORD),
    "scram_server_key": ((), _USE_A_PASSWORD),
    "sslcertmode": (("allow",), "Remove it. A client certificate is sent if there is one and the server asks"),
    "sslcrldir": ((), "Put the lists into one file, and write sslcrl=FILE instead"),
    "sslkeylogfile": ((), "Remove it"),
    "sslsni": (("1",), "Remove it. The host's name is always sent"),
}
# Each only allows something. The last two are Supabase's hints of a pooler, which needs none.
_WITHOUT_EFFECT = ("max_protocol_version", "sslcompression", "pgbouncer", "supa")
_TCP_OPTIONS = {
    "keepalives_count": "TCP_KEEPCNT",
    "keepalives_idle": "TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
_NUMBERS = ("connect_timeout", "keepalives", *_TCP_OPTIONS)
_FILES = {"sslcert": "postgresql.crt", "sslcrl": "root.crl", "sslkey": "postgresql.key", "sslrootcert": "root.crt"}
# asyncpg reads these as libpq does.
_PASSED_ON = (
    *("dbname", "user", "password", "passfile", "gsslib", "krbsrvname", *_FILES, "sslpassword"),
    *("sslmode", "sslnegotiation", "ssl_max_protocol_version", "ssl_min_protocol_version"),
)
_PLACES = ("host", "hostaddr", "port", "service")
# Any other is a setting of the server, such as `application_name`, `options` or `search_path`.
_OF_THE_CLIENT = {*_CHOICES, *_LACKING, *_WITHOUT_EFFECT, *_NUMBERS, *_PASSED_ON, *_PLACES, "fallback_application_name"}
_VARIABLES = {
    **{name: f"PG{name.replace('_', '').upper()}" for name in (*_OF_THE_CLIENT, "options")},
    **{"application_name": "PGAPPNAME", "connect_timeout": "PGCONNECT_TIMEOUT", "dbname": "PGDATABASE"},
}


class PostgresUrl:
    def __init__(self, url: str) -> None:
        """Raises InvalidInputError for an option that cannot be honoured."""
        given = _from_url(url)
        inherited = {name: value for name, variable in _VARIABLES.items() if (value := os.environ.get(variable))}
        service = given.get("service") or inherited.get("service")
        self._options = options = inherited | (_from_service(service) if service else {}) | given
        _check_values(options)
        self.password = options.get("password")
        # The name and port of each server. No name stands for this machine's usual sockets.
        self.servers = list(_servers(options.get("host") or options.get("hostaddr", ""), options))
        self._addresses = list(_servers(options.get("hostaddr") or options.get("host", ""), options))
        options |= _tls_options(options, [host for host, _ in self._addresses])

    async def connect(self, seconds: float, cached_statements: int = 0) -> "asyncpg.Connection[Any]":
        """To the first server that suits. Each is given `seconds`, unless the URL has a `connect_timeout`."""
        options, addresses = self._options, self._addresses
        if options.get("load_balance_hosts") == "random":
            addresses = random.sample(addresses, len(addresses))
        wanted = options.get("target_session_attrs", "any")
        kinds = ("standby", "any") if wanted == "prefer-standby" else (wanted,)
        seconds = int(options["connect_timeout"]) if "connect_timeout" in options else seconds
        arguments = self._arguments()
        arguments.update(timeout=seconds if seconds > 0 else None, statement_cache_size=cached_statements)
        failure: Exception
        for kind, (host, port) in product(kinds, addresses):
            arguments.update(host=host or None, port=port, target_session_attrs=kind)
            try:
                connection: asyncpg.Connection[Any] = await asyncpg.connect(**arguments)
                _keep_alive(connection, options)
                return connection
            except asyncpg.TargetServerAttributeNotMatched:
                failure = ConnectionError(f"The server does not match target_session_attrs={kind}")
            except ssl.SSLCertVerificationError as error:
                failure = _unverified(error) if options.get("channel_binding") == "require" else error
            except (OSError, asyncpg.CannotConnectNowError) as error:
                failure = error
            except ValueError:
                raise InvalidInputError(_NOT_VALID) from None
        raise failure

    def _arguments(self) -> dict[str, Any]:
        options = self._options
        settings = {name: value for name, value in options.items() if name not in _OF_THE_CLIENT}
        if fallback := options.get("fallback_application_name"):
            settings.setdefault("application_name", fallback)
        if settings.get("client_encoding") == "auto":
            del settings["client_encoding"]
        return {
            "dsn": f"postgresql://?{urlencode({name: options[name] for name in _PASSED_ON if name in options})}",
            "server_settings": settings,
            "ssl": _trusting_the_system(options) if options.get("sslrootcert") == "system" else None,
        }


def _from_url(url: str) -> Options:
    if not (parts := _URL.fullmatch(url.strip())):
        raise InvalidInputError(_NOT_VALID)
    user, password, hosts, database, query = parts.groups("")
    try:
        pairs = parse_qsl(query.strip("&"), strict_parsing=True)
    except ValueError:
        raise InvalidInputError(_NOT_VALID) from None
    # Such an @ is the end of a password that has a ? in it.
    if not user and any("@" in name + value and name not in _VARIABLES for name, value in pairs):
        raise InvalidInputError(_NOT_VALID)
    split = [_split_port(each) for each in hosts.split(",")]
    hosts, ports = (",".join(each) if any(each) else "" for each in zip(*split, strict=True))
    named = {"user": user, "password": password, "host": hosts, "port": ports, "dbname": database}
    options = {name: unquote(value) for name, value in named.items() if value}
    options |= {"dbname" if name == "database" else name: value for name, value in pairs}
    # The spelling of JDBC's URLs, and of SQLAlchemy's for asyncpg.
    if mode := options.pop("ssl", None):
        options.setdefault("sslmode", "require" if mode == "true" else mode)
    if any("\0" in name + value for name, value in options.items()):
        raise InvalidInputError(_NOT_VALID)
    return options


def _from_service(name: str) -> Options:
    services = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        services.read(os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf"))  # noqa: PTH111
        return {option: value for option, value in services.items(name) if value}
    except (configparser.Error, UnicodeError):
        raise _refused("service", "is not found in PGSERVICEFILE or ~/.pg_service.conf") from None


def _check_values(options: Options) -> None:
    for name, value in options.items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise _refused(name, f"must be one of: {', '.join(_CHOICES[name])}")
        if name in _NUMBERS and not re.fullmatch(r"-?[0-9]{1,9}", value):
            raise _refused(name, "must be a whole number")
        if name in _LACKING and value not in _LACKING[name][0]:
            harmless, advice = _LACKING[name]
            unless = f" unless it is {' or '.join(harmless)}" if harmless else ""
            raise _refused(name, f"cannot be honoured{unless}. {advice}")


def _split_port(host: str) -> tuple[str, str]:
    found = None if host.startswith("/") else _HOST_AND_PORT.fullmatch(host)
    return (found[1], found[2]) if found else (host, "")


def _servers(listed: str, options: Options) -> Iterator[tuple[str, int]]:
    hosts, ports = listed.split(","), options.get("port", "").split(",")
    if len(ports) not in (1, len(hosts)):
        raise _refused("port", "must be one number, or one for each host")
    for position, each in enumerate(hosts):
        host, port = _split_port(each)
        port = port or ports[position % len(ports)] or "5432"
        # One colon is a port that is no number. An IPv6 address has more.
        if not re.fullmatch("[0-9]{1,5}", port) or not 0 < int(port) < 2**16 or re.fullmatch("[^/:]*:[^:]*", host):
            raise InvalidInputError(_NOT_VALID)
        yield host.strip("[]"), int(port)


def _tls_options(options: Options, hosts: list[str]) -> Options:
    """The mode and the authorities that the options add up to."""
    root = _file(options, "sslrootcert")
    is_required = options.get("requiressl") == "1"
    mode = options.get("sslmode") or ("verify-full" if root == "system" else "require" if is_required else "prefer")
    if options.get("channel_binding") == "require":
        # asyncpg has none. A verified certificate serves the same end: nobody in between can pose as the server.
        if mode == "disable" or any(not host or host.startswith("/") for host in hosts):
            raise _refused("channel_binding=require", "needs TLS. Remove it, or name a host and write sslmode=require")
        mode, root = "verify-full", root or "system"
    if root == "system" and mode != "verify-full":
        raise _refused("sslrootcert=system", "needs sslmode=verify-full, since anyone can get a public certificate")
    if mode.startswith("verify") and not root:
        raise _refused(f"sslmode={mode}", f"needs an authority to trust. Write {_VERIFY}")
    if mode == "verify-full" and {"host", "hostaddr"} <= options.keys():
        raise _refused("hostaddr", "cannot be honoured where the host's name is verified. Remove it")
    if mode in ("disable", "allow", "prefer"):
        if options.get("sslnegotiation") == "direct":
            raise _refused("sslnegotiation=direct", "needs sslmode=require or stronger")
        return {"sslmode": mode}
    for name in _FILES.keys() & options.keys():
        if options[name] != "system" and not os.access(options[name], os.R_OK):
            raise _refused(name, "names no file that can be read")
    return {"sslmode": mode} | ({"sslrootcert": root} if root else {})


def _file(options: Options, name: str) -> str | None:
    # Unlike pathlib's, this does not raise for a user without a home.
    usual = Path(os.path.expanduser("~/.postgresql"), _FILES[name])  # noqa: PTH111
    return options.get(name) or (str(usual) if os.access(usual, os.R_OK) else None)


def _trusting_the_system(options: Options) -> ssl.SSLContext:
    """asyncpg would take `system` for a file's name, and given a context it reads none of the other TLS options."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    context.set_alpn_protocols(["postgresql"])
    if revoked := _file(options, "sslcrl"):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    if certificate := _file(options, "sslcert"):
        context.load_cert_chain(certificate, _file(options, "sslkey"), lambda: options.get("sslpassword", ""))
    context.minimum_version = ssl.TLSVersion[options.get("ssl_min_protocol_version", "TLSv1.2").replace(".", "_")]
    if newest := options.get("ssl_max_protocol_version"):
        context.maximum_version = ssl.TLSVersion[newest.replace(".", "_")]
    return context


def _keep_alive(connection: "asyncpg.Connection[Any]", options: Options) -> None:
    """As in libpq, 0 leaves a value to the system, and so does a system that lacks the option."""
    tcp = connection._transport.get_extra_info("socket")  # type: ignore[attr-defined]
    if tcp.family not in (socket.AF_INET, socket.AF_INET6):
        return
    tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(options.get("keepalives", 1)))
    for name, constant in _TCP_OPTIONS.items():
        if (value := int(options.get(name, 0))) > 0 and hasattr(socket, constant):
            try:
                tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, constant), value)
            except OSError:
                connection.terminate()
                raise _refused(name, "is more than this system allows") from None


def _unverified(error: ssl.SSLCertVerificationError) -> ConnectionError:
    return ConnectionError(
        "channel_binding=require is met by verifying the server's certificate, which failed: "
        f"{error.verify_message.rstrip('.')}. Use the host's name that it bears and add sslrootcert=FILE with its "
        "authority, or write channel_binding=prefer to do without that protection"
    )


def _refused(option: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"The database's connection option {option} {cause}")
