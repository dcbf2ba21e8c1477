"""The JSON Schema of a Python type that a model is shown."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from argguard._pipeline.schema.nodes import Node

_OBJECTS = ("model", "dataclass", "typed-dict")


class ShownSchema(GenerateJsonSchema):
    """pydantic's schema, with each model, dataclass and TypedDict closed unless it allows more."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def generate_inner(self, schema: Any) -> Node:
        node = super().generate_inner(schema)
        # `json_schema_extra` may say `"required": true`, but only the field decides that.
        if isinstance(node.get("required"), bool):
            del node["required"]
        if schema["type"] in _OBJECTS and "properties" in self.resolved(node):
            self._close(self.resolved(node), schema)
        return node

    def resolved(self, node: Node) -> Node:
        """The definition that `node` refers to, or else `node` itself."""
        return self.definitions.get(node.get("$ref", "").rpartition("/")[2], node)

    def _close(self, node: Node, schema: Any) -> None:
        node.setdefault("additionalProperties", False)

    def dataclass_args_schema(self, schema: Any) -> Node:
        """A field with `init=False` would be accepted, and then dropped."""
        settable = [field for field in schema["fields"] if field.get("init") is not False]
        trimmed: Any = {**schema, "fields": settable}
        return super().dataclass_args_schema(trimmed)


def shown_schema(target: Any, adapter: TypeAdapter[Any]) -> Node:
    if not writes_its_own_schema(target):
        return adapter.json_schema(schema_generator=ShownSchema)
    write: Callable[..., Node] = target.model_json_schema
    try:
        inspect.signature(write).bind(schema_generator=ShownSchema)
    except TypeError:  # The override does not take a generator.
        return write()
    return write(schema_generator=ShownSchema)


def writes_its_own_schema(target: Any) -> bool:
    """Whether `target` is a model that overrides `model_json_schema`."""
    if not (inspect.isclass(target) and hasattr(target, "model_json_schema")):
        return False
    inherited = inspect.getattr_static(BaseModel, "model_json_schema")
    return inspect.getattr_static(target, "model_json_schema") is not inherited
