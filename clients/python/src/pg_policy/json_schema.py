"""Arguments for a tool that is known only by its JSON schema."""

from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator
from referencing import Registry

from .errors import InvalidArguments
from .gate import Arguments


def checked(schema: Mapping[str, Any], arguments: Arguments) -> Arguments:
    """Fills in defaults, and refuses a "yes" that the tool would take for true unseen."""
    # An empty registry, so that a tool's schema cannot have a URL fetched.
    validator = Draft202012Validator(dict(schema), registry=Registry())
    try:
        misfit = next(validator.iter_errors(arguments), None)
    except Exception as error:
        raise InvalidArguments("the tool's schema cannot be checked") from error
    if misfit:
        path = "arguments" + misfit.json_path.removeprefix("$")
        raise InvalidArguments(f"{path} needs {misfit.validator} {misfit.validator_value}")
    properties = schema.get("properties", {}).items()
    defaults = {k: p["default"] for k, p in properties if isinstance(p, dict) and "default" in p}
    return {**defaults, **arguments}
