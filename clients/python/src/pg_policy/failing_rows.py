"""Keeps from the model the row or key that Postgres quotes when a write breaks a constraint.

In every language, Postgres puts the values in parentheses.
"""

import re
from typing import Any

_NOTE = "[the rest is withheld, since it may quote a row that policy does not let you read]"
_PARENTHESIS = re.compile(r"[(\uff08]")
# SQLAlchemy's message begins with the driver's class, in parentheses.
_CLASS = re.compile(r"\(\w+(?:\.\w+)+Violation(?:Error)?\) ")
# A driver's label, or the server's words for a row or a key.
_DETAIL = re.compile(r"DETAIL:|[Ff]ailing row contains|\) ?=(?= ?\()")


def withhold_from_error(text: str) -> str:
    """Cuts at the first parenthesis, however the error is worded."""
    prefix = _CLASS.match(text)
    return _cut(text, prefix.end() if prefix else 0)


def withhold_from_result(result: Any) -> Any:
    """A tool may return an error in any shape. So each text is searched, and other data stays whole."""
    if type(result) is dict:
        return {key: withhold_from_result(value) for key, value in result.items()}
    if type(result) in (list, tuple):
        return type(result)(withhold_from_result(item) for item in result)
    if isinstance(result, BaseException):
        return withhold_from_error(str(result))
    detail = _DETAIL.search(result) if isinstance(result, str) else None
    return _cut(result, detail.end()) if detail else result


def _cut(text: str, start: int) -> str:
    found = _PARENTHESIS.search(text, start)
    return text[: found.start()] + _NOTE if found else text
