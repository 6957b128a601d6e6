"""What a tool acts on besides its arguments: its `self`, and whatever else is bound into it.

That goes into the call as `context.tool_receiver`, so that an approval covers no other object. The state
itself may hold secrets, so only a digest of it is sent, with the ids that an approver needs.
"""

import asyncio
import dis
import functools
import hashlib
import inspect
import re
import threading
import uuid
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from decimal import Decimal
from itertools import pairwise
from operator import attrgetter
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .async_client import AsyncClient
from .client import Client

_MOST_VALUES = 10_000
_MAX_DEPTH = 64
_SCALARS = (type(None), bool, int, float, complex, str, bytes, Decimal)
# These say nothing of what a call acts on.
_NEUTRAL = (Client, AsyncClient, asyncio.Lock, type(threading.Lock()), type(threading.RLock()))
_ID_NAME = re.compile(r"(.*_)?(id|name|number)")

_tokens: dict[int, str] = {}


class Indescribable(Exception):
    """Its message names the part at fault, and never a value."""


def bound_into(function: object) -> dict[str, Any]:
    """By name: a method's object, a partial's arguments and a closure's variables."""
    if isinstance(function, MethodType):
        return {**bound_into(function.__func__), "self": function.__self__}
    if isinstance(function, functools.partial):
        positional = {f"argument {place}": value for place, value in enumerate(function.args, 1)}
        return {**bound_into(function.func), **positional, **function.keywords}
    if not isinstance(function, FunctionType):
        owner = getattr(function, "__self__", function)
        return {} if owner is None or isinstance(owner, ModuleType) else {"self": owner}
    if wrapped := _under_library_decorator(function):
        return bound_into(wrapped)
    code, found = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:
            continue  # The variable has no value yet.
        if type(value) not in (list, set) or not _only_adds_to(code, name):
            found[name] = value
    return found


def _under_library_decorator(function: FunctionType) -> object:
    """What another package's decorator wraps. Its own variables are machinery, such as a cache."""
    wrapped = getattr(function, "__wrapped__", None)
    packages = (function.__globals__.get("__name__"), getattr(wrapped, "__module__", None))
    own, other = (str(name).partition(".")[0] for name in packages)
    return wrapped if own != other and "-packages" in function.__code__.co_filename else None


def bound_into_tool(tool: Any, base: Any) -> dict[str, Any]:
    """Likewise for a framework's tool, which is a pydantic model that derives from `base`."""
    found: dict[str, Any] = {}
    for name in sorted(type(tool).model_fields.keys() - base.model_fields.keys()):
        value = getattr(tool, name)
        found |= bound_into(value) if name in ("func", "coroutine") else {name: value}
    private = (tool.__pydantic_private__ or {}).items()
    return found | {
        name: value for name, value in private if name not in base.__private_attributes__
    }


def describe(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Equal for equal state, in any process. Raises `Indescribable`."""
    walk, digests = _Walk(), []
    ids: dict[str, object] = {}
    for name, part in sorted(parts.items()):
        try:
            digests += [name, walk.digest(part, name)]
            named = [(name, part), *((f"{name}.{key}", value) for key, value in _attributes(part))]
        except Indescribable:
            raise
        except Exception as error:  # noqa: BLE001
            raise Indescribable(f"reading {name} raised {type(error).__name__}") from None
        ids |= {path: value for path, value in named if _is_id(path.rpartition(".")[2], value)}
    return {"digest": _hash(digests), "ids": ids}


def _attributes(part: object) -> list[tuple[str, object]]:
    slots = [(name, getattr(part, name, None)) for name in getattr(type(part), "__slots__", ())]
    return [*getattr(part, "__dict__", {}).items(), *slots]


def _is_id(name: str, value: object) -> bool:
    if type(value) is str:
        return bool(_ID_NAME.fullmatch(name)) and len(value) <= 200 and value.isprintable()
    is_number = type(value) is int and value.bit_length() <= 128
    return (is_number or type(value) is uuid.UUID) and not name.startswith("_")


@functools.lru_cache(maxsize=1024)
def _only_adds_to(code: CodeType, name: str) -> bool:
    """A list that the function only appends to is its output, and cannot change what it does."""
    return all(
        use.opname == "LOAD_DEREF" and after.argval in ("append", "extend", "add")
        for use, after in pairwise(dis.get_instructions(code))
        if use.argval == name or isinstance(use.argval, tuple) and name in use.argval
    )


def _hash(parts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()


class _Walk:
    def __init__(self) -> None:
        self._values_left = _MOST_VALUES
        self._open: list[int] = []

    def digest(self, value: Any, path: str) -> str:
        self._values_left -= 1
        if self._values_left < 0 or len(self._open) > _MAX_DEPTH:
            raise Indescribable(f"{path.partition('.')[0]} holds too much to compare")
        kind = type(value)
        if kind in _SCALARS:
            return _hash([hex(value) if kind is int else repr(value)])
        if id(value) in self._open:
            return f"cycle {self._open.index(id(value))}"
        self._open.append(id(value))
        digest = _hash([kind.__module__, kind.__qualname__, *self._parts(value, path)])
        self._open.pop()
        return digest

    def _parts(self, value: Any, path: str) -> list[str]:
        kind = type(value)
        if kind in (list, tuple):
            return [self.digest(item, path) for item in value[:_MOST_VALUES]]
        if kind in (set, frozenset):
            return sorted(self.digest(item, path) for item in list(value))
        if kind is dict:
            return sorted(self.digest(member, path) for member in list(value.items()))
        if isinstance(value, _NEUTRAL):
            return []
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, ContextVar):
            return [self.digest(value.get(None), path)]
        if isinstance(value, type):
            return [value.__module__, value.__qualname__, *self._named(self._own(value), path)]
        if inspect.isroutine(value):
            name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
            return [name, *self._named(bound_into(value), path)]
        # A connection's own state changes as it is used, so it cannot be compared by that.
        is_handle = any(hasattr(kind, name) for name in ("close", "aclose", "dispose"))
        if is_handle and (len(self._open) > 1 or path != "self"):
            return [_address(value) or _token(value, path)]
        try:
            # This is how `copy` and `pickle` read an object, so it honours `__getstate__`.
            recipe = value.__reduce_ex__(4)
        except Exception:  # noqa: BLE001
            return [_token(value, path), *self._named(getattr(value, "__dict__", {}), path)]
        if isinstance(recipe, str):
            return [recipe]
        _, arguments, state, items, members = (*recipe, None, None, None)[:5]
        rest = [arguments, list(items or ()), list(members or ())]
        named = state if type(state) is dict else {"state": state}
        return [self.digest(rest, path), *self._named(named, path)]

    def _named(self, parts: Mapping[Any, Any], path: str) -> list[str]:
        members = list(parts.items())
        return sorted(f"{name}={self.digest(part, f'{path}.{name}')}" for name, part in members)

    def _own(self, kind: type) -> dict[str, Any]:
        """A class's constants, where it is the receiver or one of many that a function makes."""
        if len(self._open) > 1 and "<locals>" not in kind.__qualname__:
            return {}
        members = vars(kind).items()
        return {n: v for n, v in members if type(v) in _SCALARS and not n.startswith("__")}


def _address(handle: object) -> str | None:
    """The database and login that a psycopg connection or pool leads to."""
    for name in ("info.dsn", "dsn", "conninfo"):
        with suppress(AttributeError):
            return f"at {attrgetter(name)(handle)}"
    return None


def _token(handle: object, path: str) -> str:
    """Stands for one object while it lives. Its `id` alone could come to mean another."""
    key = id(handle)
    if key not in _tokens:
        try:
            weakref.finalize(handle, _tokens.pop, key, None)
        except TypeError:
            raise Indescribable(f"{path} is of type {type(handle).__name__}") from None
    return _tokens.setdefault(key, uuid.uuid4().hex)
