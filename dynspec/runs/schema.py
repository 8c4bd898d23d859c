"""The JSON Schemas of a spec and of result.json.

`python -m dynspec.runs.schema` writes them to schemas/, and the spec's as docs/reference.md too.
"""

import json
from pathlib import Path
from typing import Any

from dynspec.formats.spec.schema import Spec
from dynspec.methods import METHODS
from dynspec.runs.records import Result
from dynspec.runs.reference import Schema, reference_text

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, Schema]:
    return {"dynspec": {"$schema": _DIALECT, **_spec()}, "result": {"$schema": _DIALECT, **_result()}}


def schema_text(name: str) -> str:
    return json.dumps(schemas()[name], indent=2, ensure_ascii=False) + "\n"


def _spec() -> Schema:
    schema = Spec.model_json_schema()
    options = {kind: _embed(method.options, schema) for kind, method in METHODS.items()}
    names = [{"const": kind, "description": each["description"]} for kind, each in options.items()]
    with_options = {
        "type": "object",
        "properties": {kind: each | {"type": ["object", "null"]} for kind, each in options.items()},
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    schema["properties"]["tasks"] = {
        "description": schema["properties"]["tasks"]["description"],
        "type": "array",
        "items": {"anyOf": [*names, with_options]},
    }
    return schema


def _result() -> Schema:
    schema = Result.model_json_schema()
    schema["required"] = ["dynspec", "status", "tasks"]
    entry = schema["$defs"]["TaskEntry"]
    entry["properties"]["kind"]["enum"] = list(METHODS)
    entry["allOf"] = [
        {"if": {"properties": {"kind": {"const": kind}}}, "then": _embed(method.result, schema)}
        for kind, method in METHODS.items()
    ]
    return schema


def _embed(model: Any, into: Schema) -> Schema:
    """A model's schema, with what it refers to moved into another."""
    schema: Schema = model.model_json_schema()
    into["$defs"] = into.get("$defs", {}) | schema.pop("$defs", {})
    return schema


if __name__ == "__main__":
    Path("schemas").mkdir(exist_ok=True)
    for each_name in schemas():
        Path(f"schemas/{each_name}.schema.json").write_text(schema_text(each_name), encoding="utf-8")
    Path("docs/reference.md").write_text(reference_text(schemas()["dynspec"]), encoding="utf-8")
