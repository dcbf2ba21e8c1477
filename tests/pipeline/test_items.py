import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

import argguard
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.items import ItemStream
from argguard.testing import damaged


class Person(BaseModel):
    name: str
    age: int = 0


A, B, C = ('{"name": "%s", "age": %d}' % pair for pair in (("A", 1), ("B", 2), ("C", 3)))  # noqa: UP031


def summary(raw, target=Person, **options):
    """The names or values, each refused item's code by its index, and why reading stopped."""
    items = argguard.check_items(raw, target, **options)
    values = "".join(v.name for v in items.values) if target is Person else items.values
    errors = {index: error.problems[0].code for index, error in items.errors.items()}
    assert items.complete == (items.error is None)
    assert bool(items) == items.ok == (items.complete and not errors)
    return values, errors, items.error and items.error.code


WHOLE = {
    "array": f"[{A}, {B}, {C}]",
    "lines": f"{A}\n{B}\r\n\n{C}\n",
    "lines with commas": f"{A},\n{B},\n{C}",
    "wrapped": f'{{"people": [{A}, {B}, {C}]}}',
    "fenced lines": f"Here they are:\n```json\n{A}\n{B}\n{C}\n```\nAnything else?",
    "after reasoning": f"<think>Perhaps [{C}]?</think>[{A}, {B}, {C}]",
    "after a broken draft": f'[{C}, {{"name": oops\n</think>\n[{A}, {B}, {C}]',
    "Python": "[{'name': 'A'}, {'name': 'B',}, {name: 'C'},]",
    "missing comma": f"[{A}\n{B}, // The eldest is next.\n{C}]",
    "lost closer in a fence": f"```json\n[{A}, {B}, {C}\n```",
    "bytes with a BOM": f"\ufeff[{A}, {B}, {C}]".encode(),
    "decoded": [json.loads(item) for item in (A, B, C)],
}


@pytest.mark.parametrize("raw", WHOLE.values(), ids=list(WHOLE))
def test_a_list_stands_wherever_an_answer_may(raw):
    assert summary(raw) == ("ABC", {}, None)


PARTS = {
    "cut in an item": (f'[{A}, {B}, {{"name": "C', ("AB", {}, "truncated")),
    "cut after an item": (f"[{A}, {B}", ("AB", {}, "truncated")),
    "cut in a wrapper": (f'{{"people": [{A}, {{"name": "B", "age": 2', ("A", {}, "truncated")),
    "cut line": (f'{A}\n{B}\n{{"name": "C"', ("AB", {}, "truncated")),
    "cut in the first item": ('[{"name', ("", {}, "truncated")),
    "wrong type": (f'[{A}, {{"name": 5}}, {C}]', ("AC", {1: "type"}, None)),
    "null": (f"[{A}, null, {C}]", ("AC", {1: "type"}, None)),
    "expression": (f'[{A}, {{"name": "B", "age": 1+1}}, {C}]', ("AC", {1: "expression"}, None)),
    "repeated key": (f'{A}\n{{"name": "B", "name": "X"}}\n{C}', ("AC", {1: "repeated_key"}, None)),
    "ellipsis": (f"[{A}, ..., {C}]", ("AC", {1: "placeholder"}, None)),
    "items left out": (f"[{A},\n  // und 27 weitere\n]", ("A", {}, "ambiguous")),
    "lost closer": (f'[{A}, {{"name": "B", {C}]', ("A", {}, "syntax")),
    "early closer": (f'[{A}, {{"name": "B"}}, "age": 2}}, {C}]', ("A", {}, "syntax")),
    "broken, then mended": (f'[{A}, {{"name": "B", {C}]\nOops:\n[{B}]', ("", {}, "syntax")),
    "broken, then mended after words": (
        f'Draft: [{A}, {{"name": "B", {C}] Final: [{B}]',
        ("", {}, "syntax"),
    ),
    "broken, with brackets in a string": (
        f'[{A}, {{"name": "B", {{"name": "[1] or {{x}}"}}]',
        ("A", {}, "syntax"),
    ),
    "repeated, and cut off as it goes on": (f'[{A}]\n[{A}, {{"name": "B', ("", {}, "ambiguous")),
    "ellipsis for the rest": (f"[{A}, ...]", ("A", {}, "ambiguous")),
    "comment for the rest": (f"[{A}, /* 20 more */]", ("A", {}, "ambiguous")),
    "comment for the middle": (f"[{A},\n// ... 20 more\n{C}]", ("A", {}, "ambiguous")),
    "null line": (f"{A}\nnull\n{C}", ("AC", {1: "type"}, None)),
    "lost start": (f'": 1}}, {B}]', ("", {}, "syntax")),
    "lost start of lines": (f": 1}}\n{B}\n{C}", ("", {}, "syntax")),
    "broken first line": (f'{{name": "A"}}\n{B}\n{C}', ("", {}, "syntax")),
    "stray quote in a line": (f'{A}\n{{"name": "B"\', "age": 2}}\n{C}', ("A", {}, "ambiguous")),
    "stray quote": (f'[{A}, {{"name": "B"\', "age": 2}}, {C}]', ("A", {}, "ambiguous")),
    "cut after a wrapper's list": (f'{{"people": [{A}],', ("A", {}, "truncated")),
    "cut in a character": (f'[{A}, {{"name": "é'.encode()[:-1], ("A", {}, "truncated")),
    "two lists": (f"[{A}] or rather [{B}]", ("", {}, "ambiguous")),
    "two values of an object": (f'{{"out": [{A}], "in": [{B}]}}', ("", {0: "unknown_key"}, None)),
    "only reasoning": (f"<think>[{A}, {B}]", ("", {}, "no_json")),
    "no list": ("Nobody.", ("", {}, "no_json")),
    "empty": ("[]", ("", {}, None)),
}


@pytest.mark.parametrize(("raw", "expected"), PARTS.values(), ids=list(PARTS))
@pytest.mark.parametrize("repair", ["safe", "salvage"])
def test_only_whole_items_count(raw, expected, repair):
    assert summary(raw, repair=repair) == expected


@pytest.mark.parametrize(
    ("raw", "target", "expected"),
    [
        ("[12, 34, 5", int, ([12, 34], {}, "truncated")),
        ("For x in [0, 1) we get:\n[35, 1]", int, ([], {}, "syntax")),
        ('"[1, 2,]"', int, ([1, 2], {}, None)),
        ("[12, 1,000, 5]", int, ([12, 5], {1: "digit_groups"}, None)),
        ('["a", "b", "c', str, (["a", "b"], {}, "truncated")),
        ('["a", "the "big" one", \'c\']', str, (["a", 'the "big" one', "c"], {}, None)),
        ("[(1, 2, 3), (4, 5, 6), (7", None, ([[1, 2, 3], [4, 5, 6]], {}, "truncated")),
        ("[7, date(2020, 1, 2), 5]", int, ([7], {}, "syntax")),
        ("[7, 10 // 3\n, 5]", int, ([7], {}, "ambiguous")),
        ("[“a, 1, b”, “c”, “d", None, (["a, 1, b", "c"], {}, "truncated")),
        ('{"a": [1]}\n{"a": [2]}', None, ([{"a": [1]}, {"a": [2]}], {}, None)),
        ("[[1, 2], [3, 4], [5", list[int], ([[1, 2], [3, 4]], {}, "truncated")),
    ],
)
def test_other_items(raw, target, expected):
    assert summary(raw, target) == expected


def test_options_and_context_reach_each_item():
    assert summary('[{"name": "A", "age": "1"}]', coerce=True) == ("A", {}, None)
    assert summary(f"[{A}, {{'name': 'B'}}]", repair="off") == ("A", {1: "not_strict"}, None)
    assert summary(f"[{A}, {B}", finished=True) == ("AB", {}, None)
    assert summary("[1, 2]", list[int], coerce=True) == ([], {0: "type", 1: "type"}, None)


def test_an_items_error_is_about_that_item():
    error = argguard.check_items(f'[{A},\n{{"name": "B", "age": "x"}}]', Person).errors[1]

    assert error.raw == '{"name": "B", "age": "x"}'
    assert "line 1, column 22: /age: must be an integer" in str(error)
    assert "call" not in error.to_text()


def test_with_coerce_lines_are_a_list_for_parse():
    assert len(argguard.parse(f"{A}\n{B}", list[Person], coerce=True)) == 2
    assert not argguard.check(f"{A}\n{B}", list[Person])
    assert not argguard.check(f'{A}\n{B}\n{{"name": "C', list[Person], coerce=True)
    assert not argguard.check(f'{{name": "A"}}\n{B}\n{C}', list[Person], coerce=True)


def streamed(raw, target, size):
    stream = ItemStream(pipeline_for(target, {}), None, "people")
    early = [item for at in range(0, len(raw), size) for item in stream.feed(raw[at : at + size])]
    return early, stream.finish(raw).items


@pytest.mark.parametrize(
    ("name", "early"),
    [("array", 3), ("lines", 2), ("wrapped", 3), ("after reasoning", 3), ("fenced lines", 0)],
)
def test_a_stream_gives_items_early_unless_words_precede_them(name, early):
    given, final = streamed(WHOLE[name] + " " * 9, Person, 1)

    assert (given, len(final)) == (final[:early], 3)


SOUND = st.builds(
    lambda values, indent, form: (values, form(values, indent)),
    st.lists(
        st.dictionaries(st.sampled_from("abc"), st.integers() | st.text('"}],\\ a'), min_size=1),
        max_size=4,
    ),
    st.sampled_from([None, 2]),
    st.sampled_from(
        [
            lambda values, indent: json.dumps(values, indent=indent),
            lambda values, indent: f"```json\n{json.dumps({'rows': values}, indent=indent)}\n```",
            lambda values, _: "Rows:\n" + "\n".join(map(json.dumps, values)),
        ]
    ),
) | st.lists(st.integers() | st.text('"], a') | st.floats(-9, 9), min_size=2, max_size=5).map(
    lambda values: (values, json.dumps(values))
)


@given(SOUND)
@settings(max_examples=60)
def test_a_longer_prefix_of_a_sound_list_never_gives_fewer_items(sample):
    values, raw = sample
    counts = [0]
    for size in range(len(raw) + 1):
        items = argguard.check_items(raw[:size], suspect="allow")
        assert (items.values, items.errors) == (values[: len(items.values)], {})
        counts.append(len(items.values))

    assert counts == sorted(counts)
    assert counts[-1] == len(values)


@given(damaged(list[Person]))
@settings(max_examples=120)
def test_every_prefix_of_a_damaged_list_gives_only_the_whole_lists_items(sample):
    whole = argguard.check_items(sample.raw, Person)
    meant = [Person(**item) for item in sample.value]
    if argguard.check(sample.raw, list[Person]):
        assert whole.values == meant
    for size in range(len(sample.raw) + 1):
        values = argguard.check_items(sample.raw[:size], Person).values
        assert [value for value in values if value not in meant] == [] or is_draft(sample, size)


def is_draft(sample, size):
    """Nothing shows that a value is a draft before the text that corrects it has come."""
    return not {"reasoning", "competing_values"}.isdisjoint(sample.faults) and size < len(
        sample.raw
    )
