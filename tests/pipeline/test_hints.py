"""A message says what to send, and a hint is right or absent."""

import json

import pytest
from pydantic import BaseModel, SecretStr, model_validator

import argguard

TOOLS = ["set_timer", "get_forecast", "read_file", "lock_door", "usd_to_eur", "list_orders"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("getForecast", "get_forecast"),
        ("forecast", "get_forecast"),
        ("weather.get_forecast", "get_forecast"),
        ("file_read", "read_file"),
        ("get_forcast", "get_forecast"),
        ("get_forceast", "get_forecast"),
        ("get_forekast", "get_forecast"),
        ("list_order", "list_orders"),
        ("get_weather", None),
        ("get_timer", None),
        ("set_forecast", None),
        ("unlock_door", None),
        ("head_file", None),
        ("last_orders", None),
        ("eur_to_usd", None),
        ("delete_file", None),
        ("get_list_orders", None),
        ("", None),
    ],
)
def test_the_hint_for_an_unknown_tool(name, meant):
    box = argguard.Toolbox()
    for declared in TOOLS:
        box.register(declared, {"type": "object"}, lambda: None)
    message = box.execute(argguard.Call("1", name, {}))[0].error.message

    assert (f'The nearest is "{meant}"' in message) if meant else ("nearest" not in message)
    assert all(declared in message for declared in TOOLS)


TRIP = {
    "properties": {
        "city": {"type": "string", "description": "Where to go.", "examples": ["Oslo"]},
        "min_price": {"type": "integer", "default": 5},
        "mode": {"enum": ["activate", "in_progress"]},
        "day": {"type": "string", "format": "date"},
    },
    "required": ["city"],
}


def problems(data, schema=TRIP, extra="closed"):
    error = argguard.check(data, schema, extra=extra).error
    return [(p.path, p.code, p.message) for p in error.problems]


@pytest.mark.parametrize("key", ["citty", "City", "cities", "city_name"])
@pytest.mark.parametrize("schema", [TRIP, {"allOf": [TRIP, {"type": "object"}]}])
def test_a_misspelled_key_is_one_problem(key, schema):
    hint = 'unknown key; did you mean "city"?'

    assert problems({key: "Rome"}, schema) == [(f"/{key}", "unknown_key", hint)]


@pytest.mark.parametrize("key", ["town", "exclude_city", "max_price"])
def test_another_key_gets_no_hint(key):
    found = problems({key: "Rome"})

    assert sorted(code for _, code, _ in found) == ["required", "unknown_key"]
    assert "did you mean" not in str(found)


def test_a_key_that_an_open_object_takes_is_not_called_unknown():
    assert [code for _, code, _ in problems({"city_name": "Rome"}, extra=None)] == ["required"]


@pytest.mark.parametrize(
    ("member", "said"),
    [
        (TRIP["properties"]["city"], ", as a string (Where to go)"),
        (TRIP["properties"]["min_price"], ", as an integer"),
        (TRIP["properties"]["mode"], ', as one of "activate", "in_progress"'),
        (TRIP["properties"]["day"], ", as a date in the form YYYY-MM-DD"),
        (
            {"type": "array", "items": {"type": "number"}},
            ", as an array in which each item is a number",
        ),
        ({"type": "object", "properties": {"x": {}}}, ', as an object with the keys "x"'),
        ({}, ""),
    ],
)
def test_a_missing_key_says_what_it_holds_and_suggests_no_value(member, said):
    schema = {"properties": {"it": member}, "required": ["it"]}

    assert problems({}, schema) == [("/it", "required", f"is required; add it{said}")]


def test_only_an_optional_key_may_be_left_out():
    error = argguard.check({"city": 1, "min_price": "low"}, TRIP).error

    assert error.to_text("trip").splitlines()[1:-1] == [
        'The argument "city" must be a string, got 1.',
        'The argument "min_price" must be an integer, got "low"; or leave this key out.',
    ]
    assert "leave" not in error.to_json()
    needed = {**TRIP, "dependentRequired": {"city": ["min_price"]}}
    error = argguard.check({"city": "Rome", "min_price": "low"}, needed).error
    assert "leave" not in error.to_text()


@pytest.mark.parametrize(("word", "hinted"), [("In Progress", True), ("deactivate", False)])
def test_a_choice_is_suggested_only_if_the_model_wrote_it(word, hinted):
    assert ("did you mean" in str(problems({"city": "Rome", "mode": word}))) is hinted


@pytest.mark.parametrize(
    ("sent", "declared", "hinted"),
    [
        ("path", "file_path", True),
        ("file_path", "path", True),
        ("file", "filename", True),
        ("desc", "description", True),
        ("amount", "amount_cents", False),
        ("timeout_ms", "timeout", False),
        ("timeout_m", "timeout_ms", False),
        ("user", "user_id", False),
        ("parent_id", "id", False),
        ("count", "country", False),
        ("time", "timezone", False),
        ("usd_eur", "eur_usd", False),
        ("v1_1", "v11", False),
    ],
)
def test_a_key_that_may_be_another_thing_gets_no_hint(sent, declared, hinted):
    schema = {"properties": {declared: {}}, "required": [declared]}

    assert ("did you mean" in str(problems({sent: 5}, schema))) is hinted


@pytest.mark.parametrize(("value", "hinted"), [("A3", True), ("large", False)])
def test_a_choice_shows_which_key_was_meant(value, hinted):
    schema = {"properties": {"paper": {"enum": ["A3", "A4"]}}, "required": ["paper"]}

    assert ("did you mean" in str(problems({"paper_size": value}, schema))) is hinted


@pytest.mark.parametrize(("sent", "choice"), [("UTC-5", "UTC5"), ("size 1-10", "size 110")])
def test_a_sign_or_a_range_is_no_separator(sent, choice):
    assert "did you mean" not in str(argguard.check(json.dumps(sent), {"enum": [choice]}).error)


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ({"args": {"city": "Rome"}}, 'The argument "args" wraps the arguments; send them'),
        ({"city": "Rome", "km/h": 1}, 'There is no argument "km/h"; the keys are'),
    ],
)
def test_the_text_names_a_key_as_it_was_sent(data, line):
    assert line in argguard.check(data, TRIP, extra="closed").error.to_text("trip")


def test_the_text_does_not_deny_a_key_of_another_branch():
    branches = [{"properties": {key: {}}, "additionalProperties": False} for key in "ab"]
    text = argguard.check({"a": 1, "b": 2}, {"anyOf": branches}).error.to_text()

    assert '" cannot be sent together with "' in text
    assert "There is no" not in text


@pytest.mark.parametrize(
    "secret",
    [
        '{"hunter2": 1, "hunter2": 2}',
        '{"hunter2": 1e999}',
        '{"hunter2": NaN}',
        '{"hunter2": x}',
        '[{"hunter2": x}]',
        '"wrong"',
    ],
)
def test_no_stage_shows_the_keys_or_choices_of_a_secret(secret):
    schema = {"properties": {"keys": {"items": {"writeOnly": True, "const": "hunter2"}}}}
    error = argguard.check(f'{{"keys": [{secret}]}}', schema).error

    assert error.problems[0].path.startswith("/keys/0")
    assert "hunter2" not in error.to_json() + error.to_text()


@pytest.mark.parametrize("spell", [json.dumps, lambda data: data["password"].upper()])
def test_a_secret_is_known_in_another_case_or_as_json(spell):
    class Login(BaseModel):
        password: SecretStr

        @model_validator(mode="before")
        @classmethod
        def refuse(cls, data):
            raise ValueError(f"bad login: {spell(data)}")

    assert "withheld" in argguard.check({"password": 'hunter"é'}, Login).error.to_text()


def test_a_union_reports_only_the_branch_that_a_misspelled_key_names():
    class Done(BaseModel):
        done: dict

    class Click(BaseModel):
        click: dict

    [problem] = argguard.check('{"clik": {}}', Done | Click).error.problems

    assert (problem.path, problem.message) == ("/clik", 'unknown key; did you mean "click"?')
