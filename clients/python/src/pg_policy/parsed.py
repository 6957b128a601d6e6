"""Arguments that a tool's pydantic model has parsed, as the policies should see them."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def as_json(value: object) -> Any:
    """Not a dump, which masks or omits fields: one approval would cover any value of those."""
    if isinstance(value, BaseModel):
        # A fresh id or time would make each attempt a new call, which no approval could match.
        made_up = {name for name, f in type(value).model_fields.items() if f.default_factory}
        made_up -= value.model_fields_set
        return {name: as_json(item) for name, item in value if name not in made_up}
    if isinstance(value, Mapping):
        return {str(as_json(key)): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if reveal := getattr(value, "get_secret_value", None):
        return as_json(reveal())
    if isinstance(value, float | Decimal):
        return value
    try:
        return to_jsonable_python(value)
    except ValueError:
        # The gate refuses it, and says which argument is at fault.
        return value
