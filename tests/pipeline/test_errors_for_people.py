import pickle
import traceback

import pytest
from pydantic import BaseModel, SecretStr, field_validator

import argguard


class Person(BaseModel):
    name: str
    age: int
    password: SecretStr | None = None

    @field_validator("name")
    @classmethod
    def is_known(cls, name):
        if name == "Nobody":
            raise ValueError("Try another name")
        return name


REPLY = 'Here you are:\n```json\n{"name": 5,\n  "age": "old"}\n```'


def error_of(raw, target=Person, **options):
    return argguard.check(raw, target, **options).error


def test_str_names_the_target_and_each_problems_place():
    assert str(error_of(REPLY)).splitlines() == [
        "Cannot read Person: 2 problems.",
        "  line 3, column 10: /name: must be a string, got 5",
        '  line 4, column 10: /age: must be an integer, got "old"',
    ]


@pytest.mark.parametrize(
    ("raw", "place"),
    [
        ('\n{"name": "Ada", "age": 1', "line 2, column 25"),
        (b'\n\n {"name": "Ada"}', "line 3, column 2: /age"),
        ('{"age": 1,\n"name": "Nobody"}', "line 2, column 9: /name: Try another name"),
        ({"name": "Ada", "age": None}, "line 1, column 21: /age"),
    ],
)
def test_every_stage_gives_a_place(raw, place):
    assert place in str(error_of(raw))


@pytest.mark.parametrize(
    ("target", "name"),
    [(list[int], "list[int]"), ({"title": "Trip", "type": "object"}, "Trip"), (None, "JSON")],
)
def test_each_kind_of_target_has_a_name(target, name):
    assert str(error_of("no", target)).startswith(f"Cannot read {name}:")


def test_repr_shows_the_first_problem():
    assert repr(error_of(REPLY)) == (
        "GuardError('invalid', '/name: must be a string, got 5', and 1 more)"
    )


def test_explain_points_into_the_raw_text():
    error = error_of(REPLY)

    assert error.raw == REPLY
    assert error.explain().splitlines()[3:] == [
        '<reply>:4:10: error: /age: must be an integer, got "old"',
        '    "age": "old"}',
        "           ^",
    ]


@pytest.mark.parametrize("end", ['"age": "x"}', '"age": 1, "name": "Nobody"}', '"age'])
def test_only_raw_and_explain_hold_the_text(end):
    raw = '{"password": "hunter2", ' + end
    with pytest.raises(argguard.GuardError) as caught:
        argguard.parse(raw, Person)
    error = caught.value
    forms = [str(error), repr(error), error.to_json(), error.to_text(), error.to_text("t")]

    assert "hunter2" not in "".join([*forms, *traceback.format_exception(error)])
    assert "hunter2" in error.raw
    assert error.__context__ is None or "hunter2" not in str(error.__context__)


@pytest.mark.parametrize(
    "raw", [REPLY, "Sorry.", '{"name": "A', '{"input": {"name": "A", "age": 1}}', '{"age": NaN}']
)
def test_an_error_about_an_answer_speaks_of_no_call(raw):
    error = error_of(raw)

    for text in (error.to_text(), str(error).partition("\n")[0]):
        assert "argument" not in text
        assert "call" not in text.lower()
    assert "The call to save was not run" in error.to_text("save")


def test_an_error_keeps_its_places_through_pickle():
    class Local(BaseModel):
        age: int

    error = error_of('{\n"age": true}', Local)
    copy = pickle.loads(pickle.dumps(error))

    assert (str(copy), copy.explain(), copy.to_text()) == (
        str(error),
        error.explain(),
        error.to_text(),
    )


def test_an_error_without_a_text_explains_itself():
    error = argguard.GuardError("denied", "No.")

    assert (error.raw, error.explain(), repr(error)) == (None, "No.", "GuardError('denied', 'No.')")
