"""Tells from the name of a key, variable, option or column whether its value is a secret.

Each of three tests accepts all that the one before it does: surely (`password`), likely (`token`), possibly
(`STRIPE_KEY`). The more harm a wrong blank would do in a place, the stricter the test that is used there.
"""

import re
from functools import lru_cache

# A name in running text. Connection strings also have names such as `Account Key`.
NAME = r"[\w.-]++(?: [Kk]ey(?==))?+"
_LONGEST = 200


def one_of(words: str) -> str:
    """A pattern for any of these words, which may be patterns themselves."""
    return f"(?:{'|'.join(words.split())})"


def _terms(words: str) -> re.Pattern[str]:
    """An underscore stands for any break between words, or none: api_key also finds api.key and APIKEY."""
    return re.compile(one_of(words).replace("_", "[._]?") + "(?![a-z])")


# These mean a secret even as the name of a column.
_PLAIN = """
    pass_(?:words?|wd|phrase|code) (?<!old)pwd pswd secret_access_key
    (?:api|secret|private|pvt|priv|encryption|decryption|signing|fernet)_key
    (?:api|app|client|consumer|shared)_secret (?:access|api|auth|bearer|refresh|sas|security|session)_token
"""
# These mean one in a setting, and other words may follow: DB_PASSWORD_PROD. A key must be of a known kind, since
# unique_key and customer_key are no secrets.
_KINDS_OF_KEY = """
    access account admin aes app application auth client consumer cosmos crypto customer_provided datadog deploy enc
    functions? gpg hmac keystore license mailgun master openai pgp rsa sas sendgrid service shared sse sse_c
    sse_customer ssh ssl storage stripe subscription symmetric tls write
"""
_ANYWHERE = f"""
    {one_of(_KINDS_OF_KEY)}_key jaas_config auth_user_info azure_sas auth_params? (?<=[^a-z])pw
    (?:admin|db|ftp|key|mail|my_sql|ora|pg|proxy|redis|root|smtp|sql|ssh|store|user)_(?:pass|pw)
"""
# These likely mean one as the last word, and possibly before others: TOKEN_GITHUB, but also token_in.
_AMBIGUOUS = "secret token credentials? (?<![a-z])(?:creds?|pat)"
# These mean one only as the last word: auth_flow and pass_through do not.
_AT_THE_END = """
    tokens secrets user_info auth_header key_source webhook(?:_url)?
    (?<![a-z])(?:auth|authorization|bearer|cookies?|jwt|pass|passin|passout|psk|psw|pw|sas|sig|signature)
"""
_PLAIN_TERM, _SETTING_TERM = _terms(_PLAIN), _terms(_PLAIN + _ANYWHERE)
_AMBIGUOUS_TERM, _LAST_TERM = _terms(_AMBIGUOUS), _terms(_AMBIGUOUS + _AT_THE_END)
# Every term holds one of these. Looking for them first spares most words the rest.
_ROOT = re.compile(r"pass|pat|pw|ps[kw]|secret|key|token|cred|cookie|auth|jaas|info|sas|salt|sig|webhook|bearer|jwt")

# After a term, these only say which secret it is, or how it is written.
_VARIANTS = """
    b backup base ci content data dev development encoded hex json live local new old pem plain prd primary prod
    production qa raw ro rw sandbox secondary stage staging stg str string test text uat v value
"""
_VARIANTS_AT_THE_END = re.compile(rf"(?:[._]{one_of(_VARIANTS)})+$")
# As the last word, these make it a fact about a secret: password_changed_at, secret_name. A word that could name the
# system which the secret opens does not belong here: DB_PASSWORD_SOURCE, API_KEY_PRICES.
_FACTS = """
    age algorithm alias arn at attempt audience bit callback changed class cmd col column command count created date
    day description dir directory disabled duration enable enabled encoding endpoint env error expiration expire expired
    expiry field file filename flag format hint hour id identifier impl interval issuer kind label len length lifetime
    limit location max mechanism method min minute mode ms name namespace num path pattern policy prefix prompt provider
    ref reference regex renewal required retries rotated rotation scheme scope second serializer size status stdin
    strategy strength suffix time timeout timestamp ts ttl type updated uri url used var version
"""
# These are facts too after an ambiguous term, which may be a coin, a piece of text or a test that passed.
_MEASURES = "address amount balance budget contract cost decimal price rate standard symbol total transfer usage volume"
_FACT = re.compile(rf"[._]{one_of(_FACTS)}s?(?![^.])")
_MEASURE = re.compile(rf"[._]{one_of(_MEASURES)}s?(?![a-z])")
# Before a term, these make it a question or a count: has_db_password, --no-password, input_tokens.
_QUESTION = re.compile(r"^(?:contains|has|is|requires?|use)_[^.]*$|^(?:max|num)_$")
_SWITCH = re.compile(r"--?(?:ask|no|skip)-")
_COUNT = re.compile(rf"{one_of('cached completion input max min new num output prompt reasoning total')}_tokens$")

# Names in capitals, as of environment variables: STRIPE_KEY, HASH_SALT, ORA_PASS_DWH.
_ENVIRONMENT_NAME = re.compile(r"(?:.*\.)?[A-Z0-9_]+")
_KINDS_OF_DATA_KEY = """
    business cache dist foreign group idempotency join lookup merge natural object order partition primary range row
    shard sort surrogate unique
"""
_ENVIRONMENT_TERM = _terms("(?<=[^a-z])(?:key|salt)$ (?<![a-z])pass")
_DATA_KEY = re.compile(rf"(?<![a-z]){one_of(_KINDS_OF_DATA_KEY)}_key$")
# Hadoop's Azure settings may end in an account's host, after a container for a SAS. These say nothing of the setting.
_AZURE_HOST = re.compile(
    r"(?:(?<=azure\.sas)\.[\w-]++)?\.[\w-]++(?:\.(?:dfs|blob)\.\w++)?+\.[\w-]++\.(?:com|net|cn|de)$"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_DIGITS = re.compile(r"\d+")
_NOT, _POSSIBLY, _LIKELY, _SURELY = range(4)

_NO_SECRET = re.compile(r"true|false|True|False|[YN]|N/A|unknown")
_DIRECTORY = re.compile(r"(?:/[a-z_.][a-z\d_.-]*+){2,}+|/(?:app|root|tmp)?")
_KEY_FILE = re.compile(r"[~.]?/[\w./-]+\.(?:json|p12|pem|ya?ml)")


def is_surely_secret(name: str) -> bool:
    """Even as a column or in a dataset's name, where `token` and `account_key` are none."""
    return _certainty(name[-_LONGEST:]) >= _SURELY


def is_likely_secret(name: str) -> bool:
    """As an option of SQL, or a parameter of a URL."""
    return _certainty(name[-_LONGEST:]) >= _LIKELY


def is_possibly_secret(name: str) -> bool:
    """As a key of a facet or a variable in code, where a wrong blank costs little."""
    return _certainty(name[-_LONGEST:]) >= _POSSIBLY


def is_harmless(name: str, value: object) -> bool:
    """Whether a value under a secret's name is plainly none: a flag, the working directory, or the path of a key."""
    if not isinstance(value, str):
        return False
    return bool(
        _NO_SECRET.fullmatch(value)
        or (name.rpartition(".")[2] == "PWD" and _DIRECTORY.fullmatch(value))
        or (name.lower().endswith("credentials") and _KEY_FILE.fullmatch(value))
    )


def has_root(text: str) -> bool:
    """Whether any word of it could pass one of these tests."""
    return _ROOT.search(text.lower()) is not None


@lru_cache(maxsize=20_000)
def _certainty(name: str) -> int:
    if _SWITCH.match(name) or not has_root(name):
        return _NOT
    # Numbers say nothing, so key1, key2, … are judged once.
    if (numberless := _DIGITS.sub("0", name)) != name:
        return _certainty(numberless)
    stem = _stem(name)
    if any(not rest for rest in _after_terms(_PLAIN_TERM, stem)):
        return _SURELY
    if "DBT_ENV_SECRET" in name or any(not _FACT.search(rest) for rest in _after_terms(_SETTING_TERM, stem)):
        return _LIKELY
    if any(not rest for rest in _after_terms(_LAST_TERM, stem)) and not _COUNT.search(stem):
        return _LIKELY
    rests = _after_terms(_AMBIGUOUS_TERM, stem)
    if _ENVIRONMENT_NAME.fullmatch(name) and not _DATA_KEY.search(stem):
        rests += _after_terms(_ENVIRONMENT_TERM, stem)
    return _POSSIBLY if any(not (_FACT.search(rest) or _MEASURE.search(rest)) for rest in rests) else _NOT


def _after_terms(terms: re.Pattern[str], stem: str) -> list[str]:
    """What follows each term. In password_history.owner the term is part of another thing's name, and is left out."""
    rests = (stem[term.end() :] for term in terms.finditer(stem) if not _QUESTION.search(stem[: term.start()]))
    return [rest for rest in rests if not (rest.startswith("_") and "." in rest)]


def _stem(name: str) -> str:
    """Turns spark.dbPassword-v2 into spark.db_password."""
    parts = _AZURE_HOST.sub("", name).split(".")
    return _VARIANTS_AT_THE_END.sub("", ".".join("_".join(_WORD.findall(part)) for part in parts).lower().strip("."))
