"""What the parts of a spec's shape are built from."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic_core import core_schema


class Described(BaseModel):
    """A model whose JSON Schema describes each field by the docstring below it.

    pydantic's `use_attribute_docstrings` reads the source on import, which would delay every command by 0.2 s.
    """

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, source: Any, handler: Any) -> Any:
        schema = handler(source)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for name, text in _docstrings(cls).items():
            key = cls.model_fields[name].alias or name
            if key in properties:
                properties[key].setdefault("description", text)
        return schema


class Section(Described):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _docstrings(model: type[Described]) -> dict[str, str]:
    found = {}
    for each in reversed(model.__mro__):
        body = _classes(each.__module__).get(each.__name__, []) if issubclass(each, BaseModel) else []
        for statement, following in pairwise(body):
            match statement, following:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found


@cache
def _classes(module: str) -> dict[str, list[ast.stmt]]:
    if not module.startswith("dynspec."):
        return {}
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {each.name: each.body for each in tree.body if isinstance(each, ast.ClassDef)}


@dataclass(frozen=True, eq=False)
class shorthand:
    """Annotates a type that has another spelling: `expand` rewrites the input, and `schema` describes it."""

    expand: Callable[[Any], Any]
    schema: dict[str, Any]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_before_validator_function(self.expand, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {"anyOf": [self.schema, handler(schema)]}


SCALAR = {"type": ["string", "number"]}


def any_spelling(other_names: Mapping[str, str]) -> BeforeValidator:
    """For a choice of hyphenated names: in any case, with spaces or underscores, or by one of `other_names`."""

    def usual(name: Any) -> Any:
        if not isinstance(name, str):
            return name
        name = name.lower().replace("_", "-").replace(" ", "-")
        return other_names.get(name, name)

    return BeforeValidator(usual)


def or_just(key: str) -> shorthand:
    return shorthand(lambda value: {key: value} if isinstance(value, str) else value, SCALAR)


def or_one(schema: dict[str, Any]) -> shorthand:
    return shorthand(lambda value: value if isinstance(value, list) else [value], schema)


OR_EMPTY = shorthand(lambda value: {} if value is None else value, {"type": "null"})
Formula = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Formulas = Annotated[dict[str, Formula], OR_EMPTY]
# YAML 1.1 tools read 1e-3 as text, so the schema must allow that.
Number = Annotated[float, Field(allow_inf_nan=False), WithJsonSchema(SCALAR)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), WithJsonSchema(SCALAR)]
Bound = Annotated[
    float, shorthand(lambda value: value.replace(".inf", "inf") if isinstance(value, str) else value, SCALAR)
]
