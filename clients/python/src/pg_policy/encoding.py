"""Python values as JSON text, with every digit kept and nothing guessed."""

import json
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from .errors import InvalidArguments

_MAX_DEPTH = 64
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def to_json(value: object, path: str = "context", depth: int = 0) -> str:
    """Errors name the path and the type, never the value."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, date | time):
        value = value.isoformat()
    elif isinstance(value, UUID | PurePath):
        value = str(value)
    value = as_record(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str):
        return json.dumps(storable(value, path), ensure_ascii=False)
    if isinstance(value, int | float | Decimal):
        # A float's shortest form is what its author wrote: 0.1, not 0.1000000000000000055.
        number = Decimal(float.__repr__(value) if isinstance(value, float) else value)
        if not number.is_finite():
            raise InvalidArguments(f"{path} is not a finite number")
        return str(number)
    if depth >= _MAX_DEPTH:
        raise InvalidArguments(f"the context is nested over {_MAX_DEPTH} deep, or contains itself")
    if isinstance(value, list | tuple):
        items = (to_json(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(value))
        return f"[{','.join(items)}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(_member(key, item, path, depth) for key, item in value.items())}}}"
    raise InvalidArguments(
        f"{path} is of type {type(value).__name__}, which is not JSON; "
        "pass a str, number, bool, None, list or dict"
    )


def as_record(value: Any) -> object:
    """A dataclass or a pydantic model as a dict of its fields, and anything else as it is."""
    if is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(iter(value)) if hasattr(type(value), "model_fields_set") else value


def storable(text: str, what: str) -> str:
    if _UNSTORABLE.search(text):
        raise InvalidArguments(f"{what} has a NUL or a lone surrogate, which PostgreSQL rejects")
    return text


def _member(key: object, value: object, path: str, depth: int) -> str:
    if not isinstance(key, str):
        raise InvalidArguments(f"{path} has a key of type {type(key).__name__}; keys must be str")
    name = to_json(key, f"a key of {path}")
    # The escaped form, so that a key cannot put a line break in a log.
    return f"{name}:{to_json(value, f'{path}.{name[1:-1][:40]}', depth + 1)}"
