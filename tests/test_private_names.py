"""Each private name of a dependency that we use, and what we take it to do.

pyproject.toml has an upper bound for each of these dependencies. Raise one only if these pass.
"""

import inspect
import subprocess
import sys
from pathlib import Path

import jiter
import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, Field, Secret, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from argguard._pipeline.validate.python_types import core, private_names


class Point(BaseModel):
    x: int = Field(alias="X")


def test_a_changed_core_schema_is_compiled_as_it_stands():
    """`_use_prebuilt`, or before pydantic 2.13 `__pydantic_complete__`."""

    def as_text(schema):
        return {"type": "str"} if schema["type"] == "int" else core.with_inner(schema, as_text)

    changed = as_text(TypeAdapter(list[Point]).core_schema)

    assert core.compile_changed(changed, None).validate_python([{"X": "a"}])[0].x == "a"


def test_an_adapter_keeps_its_config():
    adapter = TypeAdapter(list[str], config=ConfigDict(strict=True))

    assert private_names.config_of(adapter) == {"strict": True}


def test_a_generator_takes_a_config_from_its_stack():
    generator = GenerateJsonSchema()
    with generator._config_wrapper_stack.push({"strict": True}):
        assert generator._config.config_dict == {"strict": True}
        assert generator._config.core_config(None)["strict"] is True
        assert generator._config.str_strip_whitespace is False


def test_a_generator_hands_each_models_fields_to_one_method():
    seen = []

    class Generator(GenerateJsonSchema):
        def _named_required_fields_schema(self, fields):
            seen.extend((name, must, self._get_alias_name(f, name)) for name, must, f in fields)
            return super()._named_required_fields_schema(fields)

    Point.model_json_schema(schema_generator=Generator)

    assert seen == [("x", True, "X")]


def test_a_secret_is_known_by_its_serializer():
    schema = TypeAdapter(Secret[int]).core_schema

    assert schema["serialization"]["function"] is private_names.SERIALIZE_SECRET


@pytest.mark.parametrize(
    "name",
    ["json_schema.GenerateJsonSchema._named_required_fields_schema", "types._serialize_secret"],
)
def test_a_name_that_would_move_in_silence_stops_the_import(name):
    imports = "import argguard, pydantic.json_schema, pydantic.types"
    program = f"{imports}\ndel pydantic.{name}\nargguard.Guard(int)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert f"which lacks {name.rpartition('.')[2]}" in result.stderr


def test_jsonschema_descends_through_evolve():
    walker = jsonschema.validators.extend(jsonschema.Draft202012Validator, {})
    evolve, schemas = walker.evolve, []
    walker.evolve = lambda self, schema, **rest: schemas.append(schema) or evolve(self, **rest)

    list(walker({}).descend(1, {"type": "string"}))

    assert schemas == [{"type": "string"}]


@pytest.mark.parametrize("text", [b'{"a": 1', b'{"a": "b', b'{"a": [1, ', b'{"a'])
def test_jiter_calls_the_end_of_a_text_eof(text):
    with pytest.raises(ValueError, match=r"^EOF"):
        jiter.from_json(text)


def test_the_agents_sdk_fetches_each_chat_reply_through_one_method():
    model = pytest.importorskip("agents").OpenAIChatCompletionsModel

    assert inspect.iscoroutinefunction(model._fetch_response)
    assert inspect.getsource(model).count("self._fetch_response(") >= 2  # Whole, and streamed.


def test_the_agents_sdk_keeps_the_usage_of_a_reply_that_it_raises_on():
    responses = pytest.importorskip("agents.models.openai_responses")
    package = Path(responses.__file__).parents[1]

    assert any("._terminal_usage" in file.read_text("utf-8") for file in package.rglob("*.py"))
