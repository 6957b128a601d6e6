"""Keeps from the model the row or key that Postgres quotes when a write breaks a constraint.

A tool may word the error as it likes, in any language, and return it as its result. But Postgres
always puts the values in parentheses, so any text but a list of rows ends at its first one.
"""

import re
from typing import Any

_NOTE = "[the rest is withheld, since it may quote a row that policy does not let you read]"
_FROM_PARENTHESIS = re.compile(r"[(\uff08].*", re.DOTALL)


def withhold(result: Any) -> Any:
    """A text or a dict is screened. Anything else is rows, and comes back as it is."""
    if type(result) is dict:
        return {key: withhold(value) for key, value in result.items()}
    if not isinstance(result, str) or result.lstrip().startswith(("[(", "[{", "[[")):
        return result
    return _FROM_PARENTHESIS.sub(_NOTE, result, count=1)
