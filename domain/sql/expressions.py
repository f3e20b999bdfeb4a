"""How an expression uses each of its operands, in OpenLineage's terms."""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from domain.relations import TransformationType as Type

Operand = tuple[exp.Expr, Type]

_WRAPPERS = (exp.Alias, exp.Aliases, exp.Paren, exp.Ordered, exp.Subquery, exp.IgnoreNulls, exp.RespectNulls)
# sqlglot counts these among the aggregates, but each takes its value from one row.
_NAVIGATION = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
_ORDERED_SETS = (exp.PercentileCont, exp.PercentileDisc, exp.Mode)
_MASKS = frozenset(
    """
    count countif approxdistinct count_big md5 md5digest md5numberlower64 md5numberupper64 md5_binary sha sha1 sha2
    sha1digest sha2digest sha224 sha256 sha384 sha512 crc32 hash hashbytes hashtext digest hmac crypt xxhash64 murmur3
    farmfingerprint fnv_hash func_sha1 standardhash ora_hash checksum binary_checksum cityhash64 mask mask_hash
    """.split()  # noqa: SIM905
)
_AGGREGATES_UNKNOWN_TO_SQLGLOT = frozenset(
    """
    every bool_and bool_or collect jsonb_agg jsonb_object_agg json_object_agg json_arrayagg xmlagg map_agg multimap_agg
    histogram percentile percentile_approx checksum_agg count_big stdevp var varp arbitrary hash_agg try_sum try_avg
    geometric_mean set_agg map_union
    """.split()  # noqa: SIM905
)


def function_name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def is_masking(node: exp.Expr) -> bool:
    return isinstance(node, exp.Func) and function_name(node) in _MASKS


def is_aggregate(node: exp.Expr) -> bool:
    if isinstance(node, exp.AggFunc):
        return not isinstance(node, _NAVIGATION)
    return isinstance(node, exp.JSONArrayAgg) or function_name(node) in _AGGREGATES_UNKNOWN_TO_SQLGLOT


def operands(node: exp.Expr, windows: Mapping[str, exp.Expr]) -> Iterator[Operand]:
    if isinstance(node, _WRAPPERS):
        yield node.this, Type.IDENTITY
    elif _is_shorthand(node):
        yield node.args["false"], Type.TRANSFORMATION
    elif isinstance(node, exp.Window):
        yield node.this, Type.IDENTITY
        yield from ((key, Type.WINDOW) for key in _window_keys(node, windows))
    elif isinstance(node, exp.WithinGroup):
        yield node.this, Type.AGGREGATION
        is_value = isinstance(node.this, _ORDERED_SETS)
        yield from ((key, Type.AGGREGATION if is_value else Type.WINDOW) for key in node.expression.expressions)
    elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func):
        # What stands before the dot is the function's schema, or an object whose method is called.
        yield from ((part, Type.TRANSFORMATION) for part in (node.this, node.expression))
    else:
        steering = _steering(node)
        usual = Type.AGGREGATION if is_aggregate(node) else Type.TRANSFORMATION
        for child in node.iter_expressions():
            yield child, steering.get(id(child), usual)


def _is_shorthand(node: exp.Expr) -> bool:
    """The parser spells out DIV0 and ZEROIFNULL as an IF, whose zero is then nowhere in the text."""
    zero = node.args.get("true")
    return isinstance(zero, exp.Literal) and not zero.meta_get("line") and bool(node.args.get("false"))


def _steering(node: exp.Expr) -> dict[int, Type]:
    """The operands that choose among values and supply none."""
    if isinstance(node, (exp.If, exp.Case, exp.Nvl2)):
        return {id(node.this): Type.CONDITIONAL}
    if isinstance(node, (exp.Filter, exp.Nullif)):
        return {id(node.expression): Type.CONDITIONAL}
    if isinstance(node, exp.DecodeCase):
        subject, *cases = node.expressions
        return {id(test): Type.CONDITIONAL for test in (subject, *cases[:-1:2])}
    if isinstance(node, exp.Order):
        return {id(key): Type.WINDOW for key in node.expressions}
    return {}


def _window_keys(window: exp.Expr, windows: Mapping[str, exp.Expr]) -> Iterator[exp.Expr]:
    """A window may build on a named one, and that on another."""
    unused = dict(windows)
    current: exp.Expr | None = window
    while current:
        yield from current.args.get("partition_by") or ()
        if order := current.args.get("order"):
            yield from order.expressions
        current = unused.pop(current.alias, None)
