"""A list from each real SDK: no whole item is lost, given twice or paid for twice."""

import asyncio
import json
import random
import re
import threading

import openai
import pytest
from pydantic import BaseModel, Field

import argguard
from argguard import GuardError
from argguard.testing import Reply, ScriptedModel
from tests.support.loop import APIS

MODES = ("native", "tool", "prompt")


class Person(BaseModel):
    name: str
    age: int = Field(ge=0)


def people(*ages):
    return [{"name": f"P{abs(age)}", "age": age} for age in ages]


def whole(items, mode="prompt"):
    return said(text_of(items, mode), mode)


def cut(items, mode="prompt", ending="cut_off"):
    """A reply that breaks off inside its last item."""
    text = text_of(items, mode)
    return said(text[: text.rindex("age")], mode, ending=ending)


def text_of(items, mode):
    return json.dumps(items if mode == "prompt" else {"value": items})


def said(text, mode, **fields):
    return Reply(calls=[("Person", text)], **fields) if mode == "tool" else Reply(text, **fields)


class Run:
    """The items, the error that ended them if any, and the requests that they took."""

    def __init__(self, script, target=Person, api="openai", mode="prompt", **options):
        self.items, self.error, self.attempts = [], None, []
        options |= {"api": api, "mode": mode, "on_attempt": self.attempts.append}
        with ScriptedModel(script) as model, model.client(api) as client:
            try:
                for item in argguard.extract_items(client, target, "Who?", model="m", **options):
                    self.items.append(item)
            except GuardError as error:
                self.error = error
        self.requests = model.requests

    @property
    def ages(self):
        return [person.age for person in self.items]

    @property
    def last_note(self):
        return self.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS)
def test_after_a_cut_the_rest_comes_and_then_the_corrections(api, mode):
    script = [cut(people(1, -2, 3, 4), mode), whole(people(4, 5), mode), whole(people(2), mode)]

    run = Run(script, api=api, mode=mode, retries=1)

    assert (run.ages, run.error, len(run.requests)) == ([1, 3, 4, 5, 2], None, 3)


def test_only_what_is_missing_is_asked_for():
    after_cut = Run([cut(people(1, 2, 3)), whole(people(3))])
    after_refusal = Run([whole(people(1, -2, 3)), whole(people(2))])

    assert "first 2 items" in after_cut.last_note and '"P2"' in after_cut.last_note
    assert json.loads(after_cut.requests[1]["messages"][-2]["content"]) == people(1, 2)
    assert '"age": -2' in after_refusal.last_note and "P1" not in after_refusal.last_note


@pytest.mark.parametrize(
    "second",
    [(3, 4), (1, 2, 3, 4), (2, 3, 4), (1, 3, 2, 4), (2, 3, 1, 4)],
    ids=lambda ages: str(ages),
)
def test_items_that_the_model_repeats_are_dropped(second):
    assert Run([cut(people(1, 2, 3)), whole(people(*second))]).ages == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("[7, 9]", [7, 8, 7, 9]),
        ("[7, 8, 9]", [7, 8, 9]),
        ("[8]", [7, 8, 8]),
        ("[7]", [7, 8, 7]),
    ],
)
def test_a_number_is_a_repeat_only_with_the_whole_list_before_it(rest, expected):
    assert Run([Reply("[7, 8, 1", ending="cut_off"), rest], int).items == expected


def test_a_reply_that_goes_on_as_asked_may_hold_an_earlier_item_again():
    assert Run([cut(people(1, 2)), whole(people(2, 1))]).ages == [1, 2, 1]


def test_an_item_that_one_reply_holds_twice_is_given_twice():
    assert Run([whole(people(1, 1, 2))]).ages == [1, 1, 2]


def test_a_caller_may_change_an_item():
    script, found = [cut(people(1, 2)), whole(people(1, 2))], []
    with ScriptedModel(script) as model, model.client() as client:
        schema = Person.model_json_schema()
        for item in argguard.extract_items(client, schema, "Who?", model="m", mode="prompt"):
            found.append(item.pop("age"))

    assert found == [1, 2]


def test_a_request_that_brings_items_spends_no_retry():
    script = [*(cut(people(age, age + 1)) for age in range(6)), whole(people(6))]

    assert Run(script, retries=0).ages == list(range(7))


def test_a_model_that_only_starts_over_is_given_up_on():
    run = Run(lambda request: cut(people(1, 2, 3)))

    assert (run.ages, run.error.code, len(run.requests)) == ([1, 2], "truncated", 3)


@pytest.mark.parametrize("nothing_new", [[], people(1, 2)])
def test_a_list_that_was_cut_inside_an_item_does_not_end_without_it(nothing_new):
    run = Run([cut(people(1, 2, 3)), whole(nothing_new), whole(nothing_new)])

    assert (run.ages, run.error.code) == ([1, 2], "truncated")


def test_a_list_that_lacks_only_its_closer_may_end_there():
    run = Run([Reply(json.dumps(people(1, 2))[:-1], ending="cut_off"), "[]"])

    assert (run.ages, run.error) == ([1, 2], None)


def test_an_item_that_stays_refused_raises_after_the_others():
    run = Run([whole(people(1, -2, 3)), whole(people(-2)), whole(people(-2))])

    assert (run.ages, len(run.requests)) == ([1, 3], 3)
    assert [problem.path for problem in run.error.problems] == ["/1/age"]


@pytest.mark.parametrize("second", [people(1, 2, 3), people(2)])
def test_a_correction_may_come_alone_or_in_the_whole_list(second):
    run = Run([whole(people(1, -2, 3)), whole(second)])

    assert (run.ages, run.error) == ([1, 3, 2], None)


def test_a_refused_item_that_the_model_leaves_out_is_not_forgotten():
    run = Run([whole(people(-1, -2, 3)), whole(people(2)), whole([]), whole([])])

    assert run.ages == [3, 2]
    assert [problem.path for problem in run.error.problems] == ["/0/age"]


@pytest.mark.parametrize("again", [people(1, 2, 3, 4), people(1, 3, -2, 4)])
def test_a_refused_item_counts_once_when_the_model_starts_over(again):
    run = Run([cut(people(1, -2, 3)), whole(again), whole(people(2))])

    assert (sorted(run.ages), run.error) == ([1, 2, 3, 4], None)


@pytest.mark.parametrize(
    ("first", "rest"),
    [((-1, 2, 3, 4), (1, 2, 3, 4)), ((2, -1, 3), (1, 3, 4)), ((1, 2, 3), (-1, 2, 3, 4))],
    ids=["mended as it starts over", "mended before the rest", "spoiled as it starts over"],
)
def test_an_item_that_is_refused_in_one_reply_and_valid_in_another_counts_once(first, rest):
    run = Run([cut(people(*first)), whole(people(*rest)), whole(people(1))])

    assert (sorted(run.ages), run.error) == ([1, 2, 3, 4], None)


def test_an_equal_item_settles_no_refused_one_that_shares_nothing_with_it():
    class Label(BaseModel):
        score: int = Field(ge=0)

    first = Reply('[{"score": -1}, {"sc', ending="cut_off")
    run = Run([first, *['[{"score": 1}]'] * 3], Label)

    assert (run.items, run.error.code) == ([Label(score=1)], "invalid")


def test_a_refused_item_that_the_model_skips_as_it_starts_over_is_asked_for():
    run = Run([cut(people(1, -2, 3)), whole(people(1, 3)), whole(people(3)), whole(people(2))])

    assert (run.ages, run.error) == ([1, 3, 2], None)


@pytest.mark.parametrize("age", ["-2", "1+1"])
def test_a_model_that_starts_over_is_not_asked_for_what_it_has_corrected(age):
    first = Reply(cut(people(1, -2, 3)).text.replace("-2", age), ending="cut_off")
    run = Run([first, whole(people(1, 2, 3))])

    assert (run.ages, run.error) == ([1, 2, 3], None)


def test_numbers_that_start_over_may_correct_one():
    run = Run([Reply('[1, "x", 3, 4', ending="cut_off"), "[1, 2, 3, 4]"], int)

    assert (run.items, run.error) == ([1, 3, 2, 4], None)


def test_a_repeat_may_spell_out_its_defaults():
    class Pet(BaseModel):
        name: str
        legs: int = 4

    first = Reply('[{"name": "a"}, {"na', ending="cut_off")
    run = Run([first, '[{"name": "a", "legs": 4}, {"name": "b"}]'], Pet)

    assert [pet.name for pet in run.items] == ["a", "b"]


@pytest.mark.parametrize(
    ("first", "second", "ages"),
    [
        ((1, 1, -2), whole(people(1)), [1, 1, 2]),
        ((-1, -2), whole(people(1, 1)), [1, 2]),
        ((1, -2), cut(people(7, 8)), [1, 2]),
    ],
    ids=["a repeat", "a repeated correction", "one of too many"],
)
def test_another_item_is_no_correction(first, second, ages):
    run = Run([whole(people(*first)), second, whole(people(2))])

    assert (run.ages, run.error) == (ages, None)


def test_the_start_of_the_whole_list_is_no_correction():
    run = Run(['[1, "x", "y"]', Reply("[1, 2, 3", ending="cut_off"), "[3]"], int)

    assert (run.items, run.error) == ([1, 2, 3], None)


def test_a_list_that_was_cut_inside_its_first_item_does_not_end_empty():
    run = Run([cut(people(1)), "[]", whole(people(1))])

    assert (run.ages, run.error) == ([1], None)


def test_a_model_that_sends_the_other_half_of_an_item_loses_none():
    run = Run([cut(people(1, 2)), 'age": 2}, {"name": "P3", "age": 3}]', whole(people(2, 3))])

    assert (run.ages, run.error) == ([1, 2, 3], None)


def test_after_an_ellipsis_the_rest_is_asked_for():
    run = Run([f"{json.dumps(people(1))[:-1]}, ...]", whole(people(2, 3))])

    assert (run.ages, run.error) == ([1, 2, 3], None)


def test_a_cut_in_the_words_after_a_list_may_have_lost_more():
    run = Run([Reply(f"{json.dumps(people(1))}\nAnd also", ending="cut_off"), whole(people(2))])

    assert (run.ages, run.error) == ([1, 2], None)


def test_lines_amid_words_that_are_cut_off_may_be_a_draft():
    draft = "Perhaps:\n{}\n{}\nBut these are not".format(*map(json.dumps, people(8, 9)))

    assert Run([Reply(draft, ending="cut_off"), whole(people(1))]).ages == [1]


def test_a_stream_that_just_stops_is_asked_for_its_rest():
    assert Run([cut(people(1, 2, 3), ending="dropped"), whole(people(3))]).ages == [1, 2, 3]


def test_a_draft_gives_no_items():
    draft = f"Let me think: {json.dumps(people(8, 9))} No.</think>{json.dumps(people(1))}"

    assert Run([draft]).ages == [1]


def test_a_list_that_is_taken_back_raises():
    run = Run([f"{json.dumps(people(1, 2))}\nWait, that is wrong:\n{json.dumps(people(3))}"])

    assert (run.error.code, len(run.requests)) == ("ambiguous", 1)


def test_a_model_that_declines_is_not_asked_again():
    run = Run([Reply("I will not.", ending="refused")])

    assert (run.items, run.error.code, len(run.requests)) == ([], "refused", 1)


def test_an_empty_list_is_an_answer():
    run = Run(["[]"])

    assert (run.items, run.error) == ([], None)


def test_an_item_is_given_before_the_reply_ends():
    has_first_item = threading.Event()
    waited = []

    def pause(event):
        if "P3" in json.dumps(event):
            waited.append(has_first_item.wait(10))

    script = [whole(people(1, 2, 3))]
    with ScriptedModel(script, chunk_size=25, pause=pause) as model, model.client() as client:
        for _ in argguard.extract_items(client, Person, "Who?", model="m"):
            has_first_item.set()

    assert waited == [True]


def test_each_request_is_an_attempt():
    run = Run([cut(people(1, 2)), Reply("[{name: 'P2', age: 2}]", usage=(30, 7))])
    first, second = run.attempts

    assert (first.error.code, second.error) == ("truncated", None)
    assert (second.usage.input_tokens, second.usage.output_tokens) == (30, 7)
    assert "single_quotes" in [repair.kind for repair in second.repairs]
    assert isinstance(second.response[0], openai.types.chat.ChatCompletionChunk)


@pytest.mark.parametrize("api", APIS)
def test_async(api):
    attempts = []

    async def note(attempt):
        attempts.append(attempt)

    async def ages(client):
        async with getattr(client, "aio", client):
            found = argguard.aextract_items(
                client, Person, "Who?", model="m", api=api, on_attempt=note
            )
            return [person.age async for person in found]

    with ScriptedModel([cut(people(1, 2), "native"), whole(people(2), "native")]) as model:
        assert asyncio.run(ages(model.client(api, asynchronous=True))) == [1, 2]
    assert len(attempts) == 2


def test_a_wrong_argument_raises_before_the_first_item_is_asked_for():
    with pytest.raises(ValueError, match="retries"):
        argguard.extract_items(print, Person, "Who?", model="m", retries=-1)


@pytest.mark.parametrize("seed", range(12))
def test_wherever_the_cuts_fall_each_item_comes_once(seed):
    chance, everyone = random.Random(seed), people(*range(30))
    mode = chance.choice(MODES)

    def answer(request):
        history = json.dumps(request["messages"])
        sent = [index for index in range(30) if f'P{index}\\"' in history]
        start = max(max(sent, default=-1) + 1 - chance.choice([0, 0, 1]), 0)
        text = text_of(everyone[start:], mode)
        end = chance.randint(90, 400)
        return said(text[:end], mode, ending="cut_off" if end < len(text) else "normal")

    run = Run(answer, mode=mode)

    assert (run.ages, run.error) == (list(range(30)), None)


def unreliable_model(chance, count):
    """It is cut off, overlaps, starts over and spoils items, each by chance."""

    def client(**request):
        note = request["messages"][-1]["content"]
        named = [int(number) for number in re.findall(r'"P(\d+)"', note)]
        if "not accepted:" in note and named:
            numbers = chance.choice([named, named[:1], range(count)])
        else:
            numbers = range(chance.choice([named[-1] + 1, named[-1], 0]) if named else 0, count)
        ages = chance.choices(["30", "-1", "1+1"], [8, 1, 1], k=len(numbers))
        items = (f'{{"name": "P{n}", "age": {age}}}' for n, age in zip(numbers, ages, strict=True))
        text, end = f"[{', '.join(items)}]", chance.randint(20, 250)
        reason = "length" if end < len(text) else "stop"
        yield {"choices": [{"index": 0, "delta": {"content": text[:end]}, "finish_reason": reason}]}

    return client


def test_an_unreliable_model_gives_each_item_once():
    for seed in range(200):
        client = unreliable_model(random.Random(seed), 8)
        found = argguard.extract_items(client, Person, "Who?", model="m", mode="prompt", retries=30)

        assert sorted(person.name for person in found) == [f"P{n}" for n in range(8)], seed
