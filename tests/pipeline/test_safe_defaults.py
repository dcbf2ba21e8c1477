"""What must not get through when no option is set."""

import copy
import http.server
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, NotRequired

import pytest
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

import argguard


def problems(raw, target, **options):
    error = argguard.check(raw, target, **options).error
    return [(problem.path, problem.code) for problem in error.problems]


def test_a_result_is_true_only_if_it_is_ok():
    assert not argguard.check("nope", {"type": "object"})
    assert argguard.check("false", bool)


class User(BaseModel):
    name: str
    is_admin: SkipJsonSchema[bool] = False


class OpenUser(User):
    model_config = ConfigDict(extra="allow")


class LenientUser(User):
    model_config = ConfigDict(extra="ignore")


class MaybeAdmin(BaseModel):
    name: str
    is_admin: SkipJsonSchema[bool] | None = None


class UnshownAdmin(OpenUser):
    is_admin: Annotated[bool, WithJsonSchema(None)] = False


class AliasedAdmin(BaseModel):
    model_config = ConfigDict(extra="allow", populate_by_name=True)
    name: str
    is_admin: SkipJsonSchema[bool] = Field(False, alias="admin")


class ReadingUser(User):
    @model_validator(mode="before")
    @classmethod
    def shout_at_admins(cls, data):
        return {**data, "name": data["name"].upper()} if data.get("is_admin") else data


class TrimmedUser(BaseModel):
    name: str
    is_admin: bool = False

    @classmethod
    def model_json_schema(cls, **options):
        schema = super().model_json_schema(**options)
        del schema["properties"]["is_admin"]
        return schema


@dataclass
class UserData:
    name: str
    is_admin: SkipJsonSchema[bool] = False


class UserDict(TypedDict):
    name: str
    is_admin: NotRequired[SkipJsonSchema[bool]]


@pytest.mark.parametrize(
    "target",
    [
        *(User, OpenUser, LenientUser, MaybeAdmin, UnshownAdmin, AliasedAdmin, ReadingUser),
        *(TrimmedUser, UserData, UserDict),
    ],
)
def test_a_hidden_field_with_a_default_is_an_unknown_key(target):
    assert problems('{"name": "a", "is_admin": true}', target) == [("/is_admin", "unknown_key")]
    assert "admin" not in argguard.check('{"nam": "a"}', target).error.to_json()
    assert argguard.check('{"name": "a"}', target).ok


def test_a_models_own_schema_is_the_one_that_is_shown():
    class Plain(BaseModel):
        name: str

        @classmethod
        def model_json_schema(cls):
            return super().model_json_schema() | {"description": "Mine."}

    assert argguard.Guard(Plain).schema["description"] == "Mine."
    assert argguard.Guard(TrimmedUser).schema["properties"].keys() == {"name"}
    assert argguard.Guard(TrimmedUser).schema["additionalProperties"] is False


def test_a_hidden_field_is_dropped_like_any_unknown_key():
    assert not argguard.parse('{"name": "a", "is_admin": true}', User, extra="ignore").is_admin


def test_a_validator_may_still_fill_a_hidden_field():
    class Session(User):
        @model_validator(mode="before")
        @classmethod
        def from_context(cls, data, info):
            return {**data, "is_admin": info.context}

    assert argguard.parse('{"name": "a"}', Session, context=True).is_admin


def test_a_hidden_branch_is_still_taken():
    class Search(BaseModel):
        limit: int | SkipJsonSchema[None] = 5

    assert argguard.parse('{"limit": null}', Search).limit is None


class Wipe(BaseModel):
    dry_run: bool = False
    line1: str = ""


class LenientWipe(Wipe):
    model_config = ConfigDict(extra="ignore")


@pytest.mark.parametrize("typo", ["dry_rn", "dyr_run", "dry_runn", "dry_ran", "ry_run", "DryRn"])
@pytest.mark.parametrize(("target", "options"), [(Wipe, {"extra": "ignore"}), (LenientWipe, {})])
def test_a_typo_of_an_absent_key_is_never_dropped(typo, target, options):
    assert problems(json.dumps({typo: True}), target, **options) == [(f"/{typo}", "unknown_key")]
    assert argguard.check(json.dumps({typo: True, "dry_run": True}), target, **options).ok


def test_another_number_is_no_typo():
    assert argguard.parse('{"line2": "a", "note": "b"}', LenientWipe) == LenientWipe()


READERS = {
    "in place": lambda data: data.update(first=data["name"]) or data,
    "from a copy": lambda data: {**data, "first": dict(data)["name"]},
    "from a deep copy": lambda data: {**data, "first": copy.deepcopy(data).get("name")},
    "through every key": lambda data: {key: data[key] for key in data} | {"first": data["name"]},
    "in lower case": lambda data: {k.lower(): v for k, v in data.items()} | {"first": data["name"]},
}


@pytest.mark.parametrize("mode", ["before", "wrap"])
@pytest.mark.parametrize("read", READERS.values(), ids=list(READERS))
def test_a_validator_runs_once_and_a_key_that_it_never_read_is_unknown(read, mode):
    runs = []

    def validate(cls, data, *handler):
        runs.append(1)
        return handler[0](read(data)) if handler else read(data)

    hook = {"before": lambda cls, data: validate(cls, data)}.get(
        mode, lambda cls, data, handler: validate(cls, data, handler)
    )

    class Person(BaseModel):
        first: str
        fill = model_validator(mode=mode)(classmethod(hook))

    extras = {f"Extra{number}": 1 for number in range(8)}
    refused = problems(json.dumps({"name": "Ada", **extras}), Person)

    assert [(path.lower(), code) for path, code in refused] == [
        (f"/{key.lower()}", "unknown_key") for key in extras
    ]
    assert argguard.parse('{"name": "Ada"}', Person).first == "Ada"
    assert len(runs) == 2


def test_a_validator_that_collects_other_keys_gets_plain_strings_back():
    class Event(BaseModel):
        rest: dict

        @model_validator(mode="before")
        @classmethod
        def collect(cls, data):
            return {**data, "rest": dict(data)}

    assert [*map(type, argguard.parse('{"colour": "red"}', Event).rest)] == [str]


@pytest.mark.parametrize("other", [str, datetime | str])
def test_a_validators_mode_does_not_depend_on_other_fields(other):
    modes = []

    class Entry(BaseModel):
        name: str
        at: other

        @field_validator("name", mode="before")
        @classmethod
        def before(cls, value, info):
            modes.append((info.mode, info.field_name, info.context))
            return value

        @model_validator(mode="after")
        def after(self, info):
            modes.append(info.mode)
            return self

    argguard.parse('{"name": "a", "at": "now"}', Entry, context=1)

    assert modes == [("python", "name", 1), "python"]


def test_other_threads_time_does_not_count_against_a_pattern():
    limits = argguard.Limits(pattern_timeout=0.02)
    guard = argguard.Guard({"pattern": r"^(?=.*\d)(?:\w+ ?)+$"}, limits=limits)
    raw = json.dumps("word " * 200 + "1")
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(guard.check, [raw] * 4000))


def test_a_reference_reaches_neither_a_file_nor_a_server(tmp_path):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (file := tmp_path / "schema.json").write_text("true")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/schema.json"
        for schema in ({"$ref": file.as_uri()}, {"$ref": url}, {"$schema": url}):
            with pytest.raises(ValueError, match="invalid JSON Schema"):
                argguard.Guard(schema)
        server.shutdown()

    assert requests == []
