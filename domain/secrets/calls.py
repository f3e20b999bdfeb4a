"""Finds the keys and passwords that functions and procedures take by position."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from domain.secrets.edits import Edit
from domain.secrets.names import is_likely_secret, is_surely_secret, one_of
from domain.secrets.sql_tokens import WITH_BACKSLASHES, Token, token_at, tokenize, windows

# The positions count from 0. Where a function has several forms, they cover all of them.
_POSITIONS = {
    # Ciphers and hashes.
    "encryptbypassphrase decryptbypassphrase password old_password pwdencrypt pwdcompare crypt": (0,),
    "aes_encrypt aes_decrypt try_aes_decrypt des_encrypt des_decrypt sm4_encrypt sm4_decrypt": (1,),
    "encrypt_raw decrypt_raw try_decrypt try_decrypt_raw encrypt_iv decrypt_iv decrypt_char decrypt_bin": (1,),
    "pgp_sym_encrypt pgp_sym_decrypt pgp_sym_encrypt_bytea pgp_sym_decrypt_bytea": (1,),
    "encrypt decrypt trydecrypt aes_encrypt_mysql aes_decrypt_mysql hmac": (1, 2),
    "pgp_pub_decrypt pgp_pub_decrypt_bytea": (1, 2),
    "hmac_md5 hmac_sha1 hmac_sha256 hmac_sha512": (1,),
    "decryptbycert decryptbyasymkey signbycert signbyasymkey add_key_from_raw_bytes": (2,),
    "aead.encrypt aead.decrypt_string aead.decrypt_bytes deterministic_encrypt deterministic_decrypt_string": (0,),
    # ClickHouse's table functions and engines.
    "mysql postgresql materializedmysql materializedpostgresql remote remotesecure": (3, 4),
    "mongodb azureblobstorage azurequeue icebergazure deltalakeazure": (4,),
    "s3 s3queue gcs oss cosn deltalake hudi iceberg icebergs3": (2, 3),
    "s3cluster deltalakecluster hudicluster icebergs3cluster": (3, 4),
    "azureblobstoragecluster externaldistributed": (5,),
    "arrowflight": (3,),
    # The table function has the password in the fifth place, and the engine in the third.
    "redis": (2, 4),
    # Other databases' procedures.
    "create_aws_credentials": (1, 2),
    "table_import_from_s3": (7, 8),
    "create_credential": (2,),
    "create_secret": (0,),
    "sp_addlogin sp_addapprole sp_setapprole": (1,),
    "sp_password": (0, 1),
    "sp_addlinkedsrvlogin": (4,),
    "openrowset": (),
    # Client libraries.
    "httpbasicauth httpdigestauth basicauth basicawscredentials awsbasiccredentials.create login": (1,),
    "usernamepasswordcredentials storagesharedkeycredential azurenamedkeycredential plaintextauthprovider": (1,),
    "basicsessioncredentials": (1, 2),
    "getconnection clientsecretcredential": (2,),
    "fernet azurekeycredential azuresascredential hmac.new": (0,),
    "cx_oracle.connect oracledb.connect basic_auth simple_bind_s jwt.encode jwt.decode": (1,),
    "pymysql.connect mysqldb.connect pymssql.connect jaydebeapi.connect mysqli_connect ftplib.ftp": (2,),
}
FUNCTIONS = {name: positions for names, positions in _POSITIONS.items() for name in names.split()}
# These take names and values in turn.
_PAIRS = {"map", "named_struct", "object_construct", "json_build_object", "jsonb_build_object", "set_config"}
# A string inside one of these is still the secret. Inside another call, such as current_setting, it is a name.
_CONVERSIONS = re.compile(
    one_of(
        r"""(?:try_)?(?:cast|convert|to_binary) concat convert_to crypt decode digest from_base64 from_hex hashbytes md5
        sha\d* unbase64 unhex (?:utl_raw\.cast_to|utl_i18n\.string_to)_raw hextoraw password base64decode tobinary"""
    )
)
_LONGEST_VALUE = 40
# A cipher, an encoding or a file format may stand where another form of the function has its key.
_METHOD = re.compile(r"(?i)(?:aes|bf|3?des)(?:-[\w/:-]{1,20})?|md5|sha\d{1,3}(?:_\d+)?|hex|base64|utf-?8|escape")
_FORMATS = one_of(
    "arrow auto avro csv json lineas msgpack native nosign orc parquet protobuf rowbinary tabseparated tsv"
)
_FORMAT = re.compile(rf"(?i:{_FORMATS})(?:[A-Z][a-z]+)*+")
_CALL = re.compile(r"(?<![\w.])[\w.]++(?=\s*+\(|(?<=login)\s++N?')")
LIST_MARKS = {"[": 1, "{": 1, "]": -1, "}": -1}
_COLUMN = re.compile(r"(?i)[a-z_]++|\w*key\w*")
# Brackets further out than this are forgotten, so that a text of nothing else cannot fill the memory.
DEEPEST_BRACKETS = 10_000


@dataclass(slots=True)
class _Call:
    name: str
    positions: tuple[int, ...]
    position: int = 0
    # How many of [ and { are open. A comma in them begins no argument.
    lists: int = 0
    has_quoted_name: bool = False


def function_named(word: str) -> str:
    """Its key in FUNCTIONS, whether or not a schema or a module stands before it."""
    return word if word in FUNCTIONS else word.rpartition(".")[2]


class Calls:
    """Follows the open calls through one window of tokens after another."""

    def __init__(self, *, in_sql: bool) -> None:
        self._in_sql = in_sql
        self._open: deque[_Call] = deque(maxlen=DEEPEST_BRACKETS)

    @property
    def awaits_secret(self) -> bool:
        return bool(self._open) and (self._open[-1].name in FUNCTIONS or self._open[-1].name in _PAIRS)

    def secrets(self, tokens: list[Token], indexes: range) -> Iterator[Edit]:
        calls = self._open
        for index in indexes:
            token = tokens[index]
            word = token.word
            if word == "(" or ("sp_" in word and token_at(tokens, index + 1).word != "("):
                # A procedure of SQL Server has no brackets.
                name = function_named(token_at(tokens, index - 1).word if word == "(" else word)
                if word != "(" and name not in FUNCTIONS:
                    continue
                calls.append(_Call(name, FUNCTIONS.get(name, ())))
            elif not calls:
                continue
            elif word == "," and not calls[-1].lists:
                calls[-1].position += 1
            elif word == ";" and calls[-1].name == "openrowset":
                # OPENROWSET('provider', 'server';'user';'password', …)
                calls[-1].position, calls[-1].positions = calls[-1].position + 1, (3,)
            else:
                if word in (")", ";"):
                    calls.pop()
                elif word in LIST_MARKS:
                    calls[-1].lists = max(0, calls[-1].lists + LIST_MARKS[word])
                elif token.kind == "quoted":
                    calls[-1].has_quoted_name = True
                continue
            if self.awaits_secret:
                yield from self._argument(calls[-1], tokens, index + 1)

    def _argument(self, call: _Call, tokens: list[Token], start: int) -> Iterator[Edit]:
        first = token_at(tokens, start)
        # ClickHouse takes credentials before the format, and the keyword NOSIGN says that there are none.
        if first.word == "nosign" or (not first.word and _FORMAT.fullmatch(first.content)):
            call.positions = ()
        if call.position in call.positions or _follows_secret_name(call, token_at(tokens, start - 2)):
            # Dialects with aes_decrypt may put strings in double quotes. But aes_decrypt("a", "b") has two columns.
            is_column = call.has_quoted_name and _COLUMN.fullmatch(first.content)
            yield from literals_at(
                tokens, start, double_quotes=not self._in_sql or ("aes_" in call.name and not is_column)
            )
        if call.name in FUNCTIONS and (first.word, token_at(tokens, start + 1).word) == ("key", "=>"):
            yield from literals_at(tokens, start + 2, double_quotes=False)


def _follows_secret_name(call: _Call, name: Token) -> bool:
    if call.name not in _PAIRS or call.position % 2 == 0 or not name.is_string:
        return False
    return is_likely_secret(name.content) if "." in name.content else is_surely_secret(name.content)


def literals_at(tokens: list[Token], start: int, *, double_quotes: bool) -> Iterator[Edit]:
    """The strings of the value that begins here: one, several that are joined, or those inside a conversion."""
    depth = 0
    for index in range(start, min(start + _LONGEST_VALUE, len(tokens))):
        token, following = tokens[index], token_at(tokens, index + 1)
        if token.is_string or (double_quotes and token.kind == "quoted" and following.word != "."):
            if not _METHOD.fullmatch(token.content):
                yield token.blanked()
            if not depth and following.word not in ("||", "+") and not following.is_string:
                return
        elif token.word == "(" or (token.word == "[" and index == start):
            depth += 1
        elif token.word == ")" or (token.word == "]" and depth == 1 and tokens[start].word == "["):
            depth -= 1
            if depth <= 0:
                return
        elif following.word == "(" and token.kind == "word":
            if not _CONVERSIONS.fullmatch(token.word) and (not depth or token_at(tokens, index + 2).is_string):
                return
        elif token.word in ("select", "case", ";") or (not depth and token.word not in ("||", "+")):
            return


def secrets_in_calls(text: str) -> Iterator[Edit]:
    """In source code, and in SQL that a script or a message quotes."""
    done = 0
    for call in _CALL.finditer(text):
        if call.start() < done or function_named(call[0].lower()) not in FUNCTIONS:
            continue
        calls = Calls(in_sql=False)
        for tokens, indexes in windows(_tokens_of_call(text, call.start())):
            yield from calls.secrets(tokens, indexes)
            done = tokens[-1].end if tokens else done


def _tokens_of_call(text: str, start: int) -> Iterator[Token]:
    depth = 0
    for token in tokenize(text, WITH_BACKSLASHES, start):
        yield token
        depth += (token.word == "(") - (token.word == ")")
        if depth <= 0 and token.word in (")", ";"):
            return
