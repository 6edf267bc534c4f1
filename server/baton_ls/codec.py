"""Dataclasses to JSON and back, checked against their types.

pydantic's own way to a validator takes longer to import than a small command takes to run. So this gives
its core a schema for the few kinds of type that Baton stores and is sent.
"""

import dataclasses
import functools
import re
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

if TYPE_CHECKING:
    from pydantic_core import SchemaSerializer, SchemaValidator

_T = TypeVar("_T")
Json = dict[str, Any]


class MismatchError(ValueError):
    """A value does not fit its type. `path` leads to it, with names in camelCase as users write them."""

    def __init__(self, names: list[str], problem: str) -> None:
        self.path, self.problem = ".".join(filter(None, names)), problem
        super().__init__(f"{self.path}: {problem}")


class Codec(Generic[_T]):
    """Converts the values of one type, and raises `ValueError` for others. It is built at its first use.

    The dataclasses of a union are told apart by their field `type`. A field's `metadata` holds its limits,
    such as `{"ge": 1}`. A field whose name starts with an underscore is left out.
    """

    def __init__(self, kind: type[_T] | UnionType) -> None:
        self._kind = kind

    def from_json(self, text: str | bytes) -> _T:
        value: _T = self._validator.validate_json(text)
        return value

    def from_plain(self, plain: object) -> _T:
        """Raises `MismatchError` for the first value that does not fit."""
        from pydantic_core import ValidationError

        try:
            value: _T = self._validator.validate_python(plain)
        except ValidationError as error:
            first = error.errors()[0]
            raise MismatchError([to_camel(str(each)) for each in first["loc"]], first["msg"]) from None
        return value

    def to_json(self, value: _T) -> str:
        return self._serializer.to_json(value).decode()

    def to_plain(self, value: _T) -> dict[str, Any]:
        plain: dict[str, Any] = self._serializer.to_python(value, mode="json")
        return plain

    @functools.cached_property
    def _validator(self) -> "SchemaValidator":
        from pydantic_core import SchemaValidator

        return SchemaValidator(_schema(self._kind))

    @functools.cached_property
    def _serializer(self) -> "SchemaSerializer":
        from pydantic_core import SchemaSerializer

        return SchemaSerializer(_schema(self._kind))


def to_camel(name: str) -> str:
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), name)


def to_snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def type_name(kind: type) -> object:
    """Returns the value that the field `type` has in every instance of this dataclass."""
    return next(each.default for each in dataclasses.fields(kind) if each.name == "type")


def _schema(kind: Any) -> Json:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _union(parts)
    if origin is Literal:
        return {"type": "literal", "expected": list(parts)}
    if origin is list:
        return {"type": "list", "items_schema": _schema(parts[0])}
    if origin is tuple:
        items = [_schema(each) for each in parts if each is not ...]
        return {"type": "tuple", "items_schema": items} | ({"variadic_item_index": 0} if ... in parts else {})
    if origin is dict:
        return {"type": "dict", "keys_schema": _schema(parts[0]), "values_schema": _schema(parts[1])}
    if kind in (str, int, float, bool, Any, object):
        return {"type": "any" if kind in (Any, object) else kind.__name__}
    fields = [_field(each) for each in dataclasses.fields(kind) if not each.name.startswith("_")]
    return {
        "type": "dataclass",
        "cls": kind,
        "slots": "__slots__" in vars(kind),
        "post_init": hasattr(kind, "__post_init__"),
        "fields": [each["name"] for each in fields],
        "schema": {"type": "dataclass-args", "dataclass_name": kind.__name__, "fields": fields},
    }


def _union(parts: tuple[Any, ...]) -> Json:
    if NoneType in parts:
        return {"type": "nullable", "schema": _union(tuple(each for each in parts if each is not NoneType))}
    if len(parts) == 1:
        return _schema(parts[0])
    if all(map(dataclasses.is_dataclass, parts)):
        choices = {type_name(each): _schema(each) for each in parts}
        return {"type": "tagged-union", "discriminator": "type", "choices": choices}
    return {"type": "union", "choices": [_schema(each) for each in parts]}


def _field(field: dataclasses.Field[object]) -> Json:
    schema = _schema(field.type)
    (schema["schema"] if schema["type"] == "nullable" else schema).update(field.metadata)
    for name in ("default", "default_factory"):
        if (given := getattr(field, name)) is not dataclasses.MISSING:
            schema = {"type": "default", "schema": schema, name: given}
    return {"type": "dataclass-field", "name": field.name, "schema": schema}
