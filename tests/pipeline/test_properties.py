"""Laws of the pipeline, on values dense with the characters that make repair hard."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import argguard
from argguard._pipeline.options import Options
from argguard._pipeline.repair import fast_path, read_value
from argguard._pipeline.repair.backslashes import has_suspect_escape
from argguard._pipeline.schema.shape import ANY
from argguard._pipeline.values import descendants
from argguard.testing import damaged
from tests.support.case_files import same
from tests.support.corpus import sources
from tests.support.targets import FOR_DAMAGE

PIECES = [*"\"'\\{}[](),:\n\t /#*“”’é1a", "True", "null", "```", "</think>", "<think>", "//"]
dense_text = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
plain_text = st.from_regex(r"[a-z0-9][a-z0-9 .,'()]{0,8}[a-z0-9.)]", fullmatch=True)


def containers(text):
    text = text.filter(lambda string: not has_suspect_escape(string))
    scalars = text | st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9)

    def around(inner):
        return st.lists(inner, max_size=4) | st.dictionaries(text, inner, max_size=4)

    return around(st.recursive(scalars, around, max_leaves=8))


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: schema_of(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [*map(schema_of, value), True]}
    return True


SPELLINGS = [
    json.dumps,
    repr,
    lambda value: json.dumps(value, indent=1, ensure_ascii=False),
    lambda value: f"```python\n{value!r}\n```",
    lambda value: f"<think>{{'a': 1}}</think>\n```\n{json.dumps(value)}\n```\nDone.",
]
SAMPLES = {name: damaged(target) for name, target in FOR_DAMAGE.items()}
many = settings(max_examples=300)


@pytest.mark.parametrize("name", FOR_DAMAGE)
@settings(max_examples=150)
@given(data=st.data())
def test_the_intended_value_or_a_refusal_that_the_rules_allow(name, data):
    sample, target = data.draw(SAMPLES[name]), FOR_DAMAGE[name]

    if argguard.check(sample.raw, target).ok:
        assert same(json.loads(argguard.repair(sample.raw, target)), sample.value)
    else:
        assert not sample.recoverable


@many
@given(containers(dense_text), st.sampled_from(SPELLINGS), st.booleans())
def test_a_faithful_spelling_is_recovered(value, spell, guided):
    assert same(argguard.parse(spell(value), schema_of(value) if guided else None), value)


@many
@given(containers(dense_text), st.sampled_from(SPELLINGS[:3]), st.booleans())
def test_no_proper_prefix_is_accepted(value, spell, guided):
    guard, raw = argguard.Guard(schema_of(value) if guided else None), spell(value)

    assert [raw[:size] for size in range(1, len(raw)) if guard.check(raw[:size]).ok] == []


def strings_in(value):
    nodes = [node for _, node in descendants(value)]
    keys = {key for node in nodes if isinstance(node, dict) for key in node}
    return keys | {node for node in nodes if isinstance(node, str)}


@settings(max_examples=600)
@given(containers(plain_text), st.sampled_from(["", " ", "\n"]), st.data())
def test_deleting_tokens_never_invents_a_string(value, space, data):
    tokens = re.findall(r'"[^"]*"|[-+\w.]+|\S', json.dumps(value))
    gone = data.draw(st.sets(st.integers(0, len(tokens) - 1), min_size=1, max_size=3))
    raw = space.join(token for index, token in enumerate(tokens) if index not in gone)
    result = argguard.check(raw, schema_of(value))

    bare_keys = {token for token in tokens if token[0] != '"'}
    assert not result.ok or strings_in(result.value) <= strings_in(value) | bare_keys


noise = st.lists(
    st.sampled_from([*PIECES, '"a"', '"a":', "1e999", "\0", "\\u", "\ud800"]), max_size=25
)


@settings(max_examples=1500)
@given(noise.map("".join), st.sampled_from(["safe", "off", "salvage"]), st.booleans())
def test_check_never_raises_and_repair_is_idempotent(raw, repair, finished):
    result = argguard.check(raw, repair=repair, finished=finished)

    if result.ok:
        text = argguard.repair(raw, repair=repair, finished=finished)
        assert argguard.repair(text) == text
        assert same(json.loads(text), result.value)
    else:
        assert len(result.error.to_json().encode()) < 2000


@many
@given(containers(dense_text), st.booleans())
def test_the_fast_path_agrees_with_the_scanner(value, trailing):
    raw = repr(value)
    raw = raw[:-1] + "," + raw[-1] if trailing and value else raw
    quick, scanned = fast_path.read(raw, 0, len(raw)), read_value(raw, 0, ANY, Options())

    assert same(scanned.data, value)
    if quick:
        assert same(quick[1], value)
        assert quick[2] == scanned.repairs


def test_whole_source_files_survive_as_python_literals():
    files = [source for source in sources()[::8] if not has_suspect_escape(source)]
    value = [{"n": n, "text": source, "done": True} for n, source in enumerate(files)]

    assert argguard.parse(f"```python\n{value!r}\n```") == value
    assert argguard.parse(f"[ /* scanned */ {repr(value)[1:]}") == value
