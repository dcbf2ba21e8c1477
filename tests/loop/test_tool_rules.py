"""Declarations in each provider's accepted form. The scripted model answers 400 to any other."""

import json
import re

import jsonschema
import pytest
from pydantic import BaseModel, RootModel

import argguard
from argguard.testing import ScriptedModel
from tests.support.loop import APIS, Way, calling, codes

every_api = pytest.mark.parametrize("api", APIS)


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Cat(BaseModel):
    name: str
    lives: int


class Dog(BaseModel):
    name: str
    tricks: list[str]


class Span(BaseModel):
    lines: tuple[int, str]


DRAFT_7 = "http://json-schema.org/draft-07/schema#"
PAIR = {"type": "array", "items": [{"type": "integer"}] * 2, "additionalItems": False}
ONE_OF_TWO_KEYS = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "url": {"type": "string"}},
    "oneOf": [{"required": ["id"]}, {"required": ["url"]}],
}
RECURSIVE_UNION = {
    "anyOf": [
        {"properties": {"not": {"$ref": "#"}}, "required": ["not"]},
        {"properties": {"is": {"type": "integer"}}, "required": ["is"]},
        {"properties": {"also": {"$ref": "#/anyOf/1"}}, "required": ["also"]},
    ]
}
BOTH = {"allOf": [{"properties": {k: {"type": "integer"}}, "required": [k]} for k in "ab"]}

# A target, arguments that fit it, and arguments that do not.
TARGETS = {
    "recursive model": (Tree, {"name": "a", "children": [{"name": "b"}]}, {"name": 1}),
    "no type": ({"properties": {"n": {"type": "integer"}}}, {"n": 1}, {"n": "x"}),
    "no properties": ({"type": "object", "maxProperties": 1}, {"a": 1}, {"a": 1, "b": 2}),
    "union": (RootModel[Cat | Dog], {"name": "a", "lives": 9}, {"name": "a"}),
    "one of two keys": (ONE_OF_TWO_KEYS, {"id": 1}, {"id": 1, "url": "u"}),
    "recursive union": (RECURSIVE_UNION, {"not": {"also": {"is": 1}}}, {"not": {"is": "x"}}),
    "allOf": (BOTH, {"a": 1, "b": 2}, {"a": 1}),
    "tuple": (Span, {"lines": [1, "a"]}, {"lines": ["a", 1]}),
    "no items": ({"properties": {"a": {"type": "array"}}}, {"a": [1, "x"]}, {"a": 1}),
    "draft 7 tuple": ({"$schema": DRAFT_7, "properties": {"a": PAIR}}, {"a": [1, 2]}, {"a": ["x"]}),
}


def box_of(*names, target=Cat):
    box, ran = argguard.Toolbox(parallel_safe=False), []
    for name in names:
        box.register(name, target, lambda _name=name, **given: ran.append(_name))
    return box, ran


def declared(request):
    tools = request["tools"][0].get("functionDeclarations") or request["tools"]
    entries = [tool.get("function", tool) for tool in tools]
    keys = ("parameters", "input_schema", "parameters_json_schema", "parametersJsonSchema")
    return {entry["name"]: next(entry[key] for key in keys if key in entry) for entry in entries}


@every_api
@pytest.mark.parametrize(("target", "good", "bad"), TARGETS.values(), ids=list(TARGETS))
def test_the_provider_takes_the_schema_and_the_whole_one_still_holds(api, target, good, bad):
    way, (box, _) = Way(api), box_of("f", target=target)

    result = way.play([calling(("f", good), ("f", bad)), "Done."], box)

    assert (result.status, codes(result)) == ("answered", ["ok", "invalid"])
    shown = declared(way.requests[0])["f"]
    jsonschema.Draft202012Validator.check_schema(shown)
    jsonschema.Draft202012Validator(shown).validate(good)
    if api == "ollama" and not shown.get("properties"):  # Its client drops all else of a root.
        return
    assert good.keys() <= shown.get("properties", {}).keys() or "maxProperties" in shown


def test_a_flattened_union_keeps_its_shared_keys_required_and_says_the_rest():
    way = Way("anthropic")

    way.play(["Hi."], box_of("f", target=RootModel[Cat | Dog])[0])

    shown = declared(way.requests[0])["f"]
    assert (list(shown["properties"]), shown["required"]) == (["name", "lives", "tricks"], ["name"])
    assert "#/$defs/Cat" in shown["description"] and "Cat" in shown["$defs"]


def test_what_ollamas_client_would_drop_is_said_in_the_description():
    target = {"properties": {"n": {"type": "integer", "minimum": 3, "description": "Count."}}}
    way = Way("ollama")

    way.play(["Hi."], box_of("f", target=target)[0])

    shown = declared(way.requests[0])["f"]["properties"]["n"]
    assert shown == {"type": "integer", "description": 'Count.\n\n{"minimum": 3}'}


def test_openai_is_told_a_pattern_that_it_cannot_compile_in_words():
    target = {"properties": {"name": {"type": "string", "pattern": r"^\p{L}+$"}}}
    way, (box, _) = Way(), box_of("f", target=target)

    result = way.play([calling(("f", {"name": "Zoë"}), ("f", {"name": "7"})), "Done."], box)

    shown = declared(way.requests[0])["f"]["properties"]["name"]
    assert "pattern" not in shown and "p{L}" in shown["description"]
    assert codes(result) == ["ok", "invalid"]


@pytest.mark.parametrize(
    "constraint",
    [
        {"pattern": r"^\p{L}+$"},
        {"enum": ['5" disk', "tape"]},
        {"const": "two\nlines"},
        {"enum": [f"{number:060}" for number in range(251)]},
    ],
    ids=["a Unicode property", "a quote", "a line break", "a large enum"],
)
def test_what_openais_strict_mode_rejects_moves_into_the_description(constraint):
    schema = {"properties": {"it": {"type": "string", **constraint}}, "required": ["it"]}

    shown = argguard.Guard(schema).schema_for("openai")["properties"]["it"]

    assert shown.keys() == {"type", "description"}
    assert json.loads(shown["description"]) == constraint


@pytest.mark.parametrize("api", [api for api in APIS if api != "ollama"])
def test_a_plain_schema_is_sent_as_it_is(api):
    way, (box, _) = Way(api), box_of("f", target=Dog)

    way.play(["Hi."], box)

    assert declared(way.requests[0])["f"] == box.declarations()[0]["parameters"]


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_a_name_that_the_provider_refuses_goes_under_another(api, stream):
    names = ["pets.add", "pets add", "pets_add", "3d", "é" * 200]
    way, (box, ran), events = Way(api, stream), box_of(*names), []

    def call_each(request):
        return calling(*((name, {"name": "a", "lives": 1}) for name in declared(request)))

    result = way.play([call_each, "Done."], box, on_event=events.append)

    assert ran == names == [outcome.call.name for outcome in result.outcomes]
    assert {event.name for event in events if event.name} == set(names)
    sent = list(declared(way.requests[0]))
    assert sent[2] == "pets_add" and (sent[0] == "pets.add") == (api == "gemini")
    in_history = re.findall(r'"name": "([^"]{2,})"', json.dumps(way.history(way.requests[1])))
    assert set(in_history) == set(sent)


def test_a_leaked_call_may_use_either_name():
    box, ran = box_of("pets.add")
    call = '<tool_call>{"name": "%s", "arguments": {"name": "a", "lives": 1}}</tool_call>'

    result = Way().play([call % "pets_add", call % "pets.add", "Done."], box, leaked_calls=True)

    assert (ran, result.status) == (["pets.add"] * 2, "answered")


@pytest.mark.parametrize(
    ("api", "target", "cause"),
    [
        ("anthropic", {"properties": {"@type": {"type": "string"}}}, '"@type" does not match'),
        ("openai", {"anyOf": [{"type": "string"}, {"type": "array"}]}, "no JSON object fits"),
    ],
)
def test_a_tool_that_cannot_be_declared_is_an_error_before_any_request(api, target, cause):
    with ScriptedModel([]) as model, pytest.raises(ValueError, match=f'"f".*{cause}'):
        argguard.run(model.client(api), box_of("f", target=target)[0], "Go.", model="m")

    assert model.requests == []
