"""A message says what to send, and a hint is right or absent."""

import pytest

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
    assert [message for _, _, message in problems({"city": 1, "min_price": "low"})] == [
        "must be a string, got 1",
        'must be an integer, got "low"; or leave this key out',
    ]
    needed = {**TRIP, "dependentRequired": {"city": ["min_price"]}}
    assert "leave" not in str(problems({"city": "Rome", "min_price": "low"}, needed))


@pytest.mark.parametrize(("word", "hinted"), [("In Progress", True), ("deactivate", False)])
def test_a_choice_is_suggested_only_if_the_model_wrote_it(word, hinted):
    assert ("did you mean" in str(problems({"city": "Rome", "mode": word}))) is hinted
