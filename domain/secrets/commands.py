"""Finds the passwords that command-line clients take under flags that do not say so, such as sqlcmd's -P."""

import re
from collections.abc import Iterator
from typing import Any

from domain.secrets.edits import Edit, edited
from domain.secrets.urls import PLACEHOLDER

# Each pattern's group is the secret. It must match a whole argument, or two with a space between them.
_FLAGS = {
    "sqlcmd mssql-cli bcp osql isql tsql zip unzip mosquitto_pub mosquitto_sub": r"-P ?(.+)",
    "mysql mysqladmin mysqldump mysqlimport mysqlpump mysqlsh mariadb mariadb-dump 7z 7za": r"-p(\S.*)",
    "beeline cqlsh cypher-shell hdbsql sshpass sqlline rabbitmqadmin": r"-p ?([^-].*)",
    "mongo mongosh mongodump mongoexport mongoimport mongorestore": r"-p ?([^-].*)",
    # As in docker login, az login and helm registry login.
    "login": r"-p[ =]?([^-].*)",
    "az": r"(?:-p|--value) ([^-].*)",
    "aws": r"(?:\S*aws_secret_access_key|\S*aws_session_token) ([^-].*)",
    "redis-cli valkey-cli": r"(?:-a|AUTH|auth) (.+)",
    "vsql ldapadd ldapmodify ldapsearch": r"-w ?(.+)",
    "influx": r"-t ?([^-].*)",
    "vault": r"login ([^-][^=]*)",
    "openssl": r"-[kK] (.+)",
    "curl": r"(?:-[A-Za-z]{0,5}[uU] ?|--(?:proxy-)?user[ =])(?:[^\s:]*+:(?!\Z)|(?=[^\s:]++:\Z))(.+)",
    "lftp": r"-u ?[^\s,]++,(.+)",
    "smbclient": r"-U ?[^\s%]++%(.+)",
    "sqlplus sqlldr sqlcl rman expdp impdp": r"(?i:userid=)?[\w$#]++/(.+(?=@)|[^@]+)(?:@.*)?",
}
CLIENTS = {client: re.compile(flag, re.DOTALL) for clients, flag in _FLAGS.items() for client in clients.split()}

_PROGRAM = re.compile(r"""(?<![\w.-])(?P<name>[\w-]++)(?:\.exe)?+(?:(?P<listed>['"](?=,))|(?=[ \t]))""")
# In a shell, quotes may begin in the middle of an argument: -p'…'.
_IN_SHELL = re.compile(
    r"""(?:[ \t]|\\\r?\n)++(?P<argument>(?:[^\s;|&'"\\]|\\[^\s'"]|\\?'(?![\s,)])[^'\n]*+'|\\?"(?![\s,)])[^"\n]*+")++)"""
)
_IN_LIST = re.compile(r"""\s*+,\s*+(?P<argument>f?'[^'\n]*+'|f?"[^"\n]*+"|[\w.]++)""")
_QUOTE = re.compile(r"""\\?['"]""")
_UNQUOTED = re.compile(rf"{_QUOTE.pattern}|(?P<text>(?:(?!{_QUOTE.pattern}).)++)", re.DOTALL)


def secrets_in_commands(text: str) -> Iterator[Edit]:
    """In shell scripts, and in lists of arguments that are written as code."""
    done: dict[re.Pattern[str], int] = {}
    for program in _PROGRAM.finditer(text):
        flag = CLIENTS.get(program["name"])
        if flag is None or program.start() < done.get(flag, 0):
            continue
        previous, position = "", program.end()
        while argument := (_IN_LIST if program["listed"] else _IN_SHELL).match(text, position):
            written, position = argument["argument"], argument.end()
            unquoted = _QUOTE.sub("", written)
            if span := _secret(flag, previous, unquoted):
                yield from _as_written(span, written, argument.start("argument"))
            previous = unquoted
        done[flag] = position


def blank_arguments(arguments: list[Any]) -> list[Any]:
    """For a command that is given as a list: ["sqlcmd", "-P", "…"]."""
    flags: list[re.Pattern[str]] = []
    blanked, previous = [], ""
    for argument in arguments:
        if isinstance(argument, str):
            for flag in flags:
                if span := _secret(flag, previous, argument):
                    argument = edited(argument, [Edit(*span)])
            if (added := CLIENTS.get(argument.rpartition("/")[2])) and added not in flags:
                flags.append(added)
        blanked.append(argument)
        previous = argument if isinstance(argument, str) else ""
    return blanked


def _secret(flag: re.Pattern[str], previous: str, argument: str) -> tuple[int, int] | None:
    for before in (f"{previous} ", ""):
        found = flag.fullmatch(before + argument)
        if found and found.start(1) >= len(before) and found[1][0] != " " and not PLACEHOLDER.match(found[1]):
            return found.start(1) - len(before), found.end(1) - len(before)
    return None


def _as_written(span: tuple[int, int], written: str, offset: int) -> Iterator[Edit]:
    """Finds a part of an argument again among its quotes, which stay so that they still pair up."""
    start, end = span
    for piece in _UNQUOTED.finditer(written):
        length, place = len(piece[0]), offset + piece.start()
        if piece["text"]:
            if start < length and end > 0:
                yield Edit(place + max(start, 0), place + min(end, length))
            start, end = start - length, end - length
