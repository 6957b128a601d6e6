"""Counts and cuts the rows of a finished result, which a framework may have turned into text."""

import ast
import json
import numbers
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, cast

from .encoding import as_record
from .errors import ResultWithheld

_BYTES = bytes | bytearray | memoryview
_NESTED = (Mapping, list, tuple)


class Kept(NamedTuple):
    value: Any
    rows: int
    truncated: bool


def cut(result: object, limit: int) -> Kept:
    """Raises `ResultWithheld` if the rows cannot be counted, or cannot be cut."""
    if result is None:
        return Kept(None, 0, False)
    if isinstance(result, str):
        return _cut_text(result, limit)
    named_tuple = isinstance(result, tuple) and hasattr(result, "_asdict")
    shape = cast(NamedTuple, result)._asdict() if named_tuple else as_record(result)
    if isinstance(shape, Sequence | set | frozenset) and not isinstance(shape, _BYTES):
        first = list(islice(shape, limit))
        if any(_is_table(item) and len(item) > limit for item in first):
            raise _withheld("a list of rows inside another")
        truncated = len(shape) > limit
        return Kept(first if truncated else result, len(first), truncated)
    if isinstance(shape, Mapping | numbers.Number) and _longest(shape) <= limit:
        return Kept(result, 1, False)
    raise _withheld(type(result).__name__)


def _withheld(kind: str) -> ResultWithheld:
    return ResultWithheld(
        f"the tool ran, but its result ({kind}) is withheld because it cannot be cut to max_rows; "
        "ask for fewer rows, or have the tool return a list"
    )


def _is_table(item: object) -> bool:
    """As the second part of `(columns, rows)` is."""
    return isinstance(item, list | tuple) and all(isinstance(row, _NESTED) for row in item)


def _longest(record: object) -> int:
    """The most rows that any one part of a record could hold."""
    longest, seen = 1, set()
    pending = [record]
    while pending:
        part = pending.pop()
        if isinstance(part, str | _BYTES) or id(part) in seen:
            continue
        seen.add(id(part))
        part = as_record(part)
        if isinstance(part, Mapping):
            # Records under their ids are rows too.
            nested = [v for v in part.values() if isinstance(as_record(v), _NESTED)]
            longest = max(longest, len(nested))
            pending.extend(part.values())
        elif isinstance(part, Collection):
            longest = max(longest, len(part))
            pending.extend(part)
    return longest


def _cut_text(text: str, limit: int) -> Kept:
    """A list, as JSON or as Python prints it, counts by its items, and other text by its lines."""
    bare = text.strip()
    if bare[:1] + bare[-1:] in ("[]", "()", "{}"):
        try:
            return _cut_json(bare, limit)
        except (ValueError, RecursionError):
            pass
        try:
            return _cut_printed(bare, limit)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            if bare.startswith(("[(", "[[", "[{", "[<", "((")):
                raise _withheld("a list as text that does not parse") from None
    lines = text.splitlines(keepends=True)
    return Kept("".join(lines[:limit]), min(len(lines), limit), len(lines) > limit)


def _cut_json(text: str, limit: int) -> Kept:
    kept = cut(json.loads(text), limit)
    if not kept.truncated:
        return Kept(text, kept.rows, False)
    # Slices the text, since writing the items out again would round their numbers.
    decoder, end = json.JSONDecoder(), 1
    for _ in range(limit):
        while text[end] in ", \t\r\n":
            end += 1
        _, end = decoder.raw_decode(text, end)
    return Kept(text[:end] + "]", limit, True)


def _cut_printed(text: str, limit: int) -> Kept:
    """Only parses: `Decimal('1.5')` is a row's value here, and nothing is evaluated."""
    tree = ast.parse(text, mode="eval").body
    kept = cut(_shape(tree), limit)
    if not kept.truncated or not isinstance(tree, ast.List | ast.Tuple | ast.Set):
        return Kept(text, kept.rows, False)
    first = ast.List(tree.elts[:limit], ast.Load())
    return Kept(ast.unparse(first), limit, True)


def _shape(node: ast.expr) -> object:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [_shape(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return dict(enumerate(map(_shape, node.values)))
    return 0
