"""One suite of scenarios for every API, through its real SDK."""

import json
import threading
from base64 import b64encode

import pytest

from argguard import Budget, Usage
from argguard.testing import Reply
from tests.support.loop import APIS, Way, bank, calling, codes, look, pay

WAYS = [
    Way(api, stream, mode) for api in APIS for stream in (False, True) for mode in (False, True)
]
every_way = pytest.mark.parametrize("way", WAYS, ids=str)
# What the drivers do not touch is checked once for each reader.
every_reader = pytest.mark.parametrize("way", [w for w in WAYS if not w.asynchronous], ids=str)
# Ollama's client drops the id of each call.
every_reader_of_ids = pytest.mark.parametrize(
    "way", [w for w in WAYS if not w.asynchronous and w.api != "ollama"], ids=str
)
every_stream = pytest.mark.parametrize("way", [w for w in WAYS if w.stream], ids=str)


@every_way
def test_the_whole_cycle(way):
    box, ran = bank()
    events = []
    first = Reply("Let me see.", calls=[look("Tromsø"), pay(1250)], reasoning="I should look.")

    result = way.play([first, Reply("All done.", usage=(30, 2))], box, on_event=events.append)

    assert (result.status, result.text, result.error) == ("answered", "All done.", None)
    assert (ran, result.turns, result.usage) == (["Tromsø", 1250], 2, Usage(40, 7))
    assert way.exchanges() == [
        ({"account": "Tromsø"}, {"status": "SUCCESS", "result": 6}),
        ({"amount": 1250}, {"status": "SUCCESS", "result": "sent"}),
    ]
    replayed = json.dumps(way.history(way.requests[1]))
    signature = b64encode(b"signature-1").decode() if way.api == "gemini" else "signature-1"
    assert signature in replayed or way.api == "ollama"  # It signs nothing.
    assert "I should" in replayed and "Let me s" in replayed
    assert "An account's balance." in json.dumps(way.requests[0]["tools"])
    assert "".join(e.text for e in events if e.kind == "text") == "Let me see.All done."
    kinds = [event.kind for event in events if event.call]
    assert kinds == ["ready"] * way.stream + ["call", "call", "outcome", "outcome"]


@every_reader
def test_a_bad_call_goes_back_as_an_error_and_its_sibling_runs(way):
    box, ran = bank()
    script = [calling(pay(True), ("no such/tool", {}), look("a")), calling(pay(1)), "Done."]

    result = way.play(script, box)

    assert (ran, codes(result)) == (["a", 1], ["invalid", "unknown_tool", "ok", "ok"])
    assert way.exchanges()[0][1]["problems"][0]["path"] == "/amount"
    assert "no_such_tool" in json.dumps(way.history(way.requests[1]))


@every_reader
def test_broken_json_is_repaired_or_asked_for_again(way):
    box, ran = bank()

    result = way.play([calling(("transfer", "{'amount': 5,}")), "Done."], box)

    assert result.status == "answered"
    if way.api in ("gemini", "ollama"):  # The server keeps a malformed call to itself.
        assert ran == [] and "malformed" in str(way.history(way.requests[1])[-1])
    else:
        assert ran == [5] and way.exchanges()[0][0] == {"amount": 5}


@every_reader
def test_a_cut_off_call_never_runs_but_the_one_before_it_does(way):
    box, ran = bank()
    cut = calling(pay(7), ("transfer", '{"amount": 12'), ending="cut_off")

    result = way.play([cut, calling(pay(1250)), "Done."], box)

    assert (ran, codes(result)) == ([7, 1250], ["ok", "truncated", "ok"])
    arguments, error = way.exchanges()[1]
    assert arguments == {} and "12" in error["received"]


@every_reader
def test_no_prefix_runs_when_reported_as_finished(way):
    box, ran = bank(finished=True)
    text = '{"amount":1250,"dry_run":true}'
    script = [calling(("transfer", text[:size])) for size in (0, 1, 12, 14, 15, 29)]

    result = way.play([*script, "Sorry."], box, budget=Budget(max_failed_turns=9))

    assert (ran, result.status) == ([], "answered")


@every_way
@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (calling(pay(1), pay(2), ending="refused"), "refused"),
        (calling(pay(1), pay(2), ending="failed"), "provider_failed"),
        (Reply(status=429), "provider_failed"),
    ],
    ids=["refused", "failed", "429"],
)
def test_a_void_turn_hands_off_with_the_history_so_far(way, reply, code):
    box, ran = bank()

    result = way.play([calling(look("a")), reply], box)

    assert (result.status, result.error.code, ran) == ("handoff", code, ["a"])
    assert (len(result.messages), codes(result), result.turns) == (3, ["ok"], 2)
    assert result.text.startswith("The model")


@every_stream
def test_a_stream_that_just_stops_is_asked_for_again(way):
    box, ran = bank()
    dropped = calling(pay(1), text="Paying.", ending="dropped")

    recovered = way.play([dropped, calling(pay(2)), "Done."], box)
    assert (recovered.text, ran) == ("Done.", [2])
    assert "broke off" in str(way.history(way.requests[1])[-1])

    given_up = way.play(lambda request: dropped, box)
    assert (given_up.error.code, given_up.turns, ran) == ("provider_failed", 3, [2])


@every_reader
def test_an_empty_reply_is_asked_for_again_only_if_it_spent_tokens(way):
    empty = Reply(" ", reasoning="Hm.")

    assert way.play([empty, "Done."], bank()[0]).text == "Done."
    for reply, turns in [(empty, 3), (Reply(usage=(10, 0)), 1)]:
        result = way.play([reply] * 3, bank()[0])
        assert (result.error.code, result.turns) == ("empty_answer", turns)


@every_reader
def test_half_an_answer_is_no_answer(way):
    assert way.play([Reply("It i", ending="cut_off")], bank()[0]).error.code == "truncated"


@every_reader_of_ids
@pytest.mark.parametrize("feedback", ["text", "json"])
def test_a_run_that_stopped_can_go_on_from_its_history(way, feedback):
    box, ran = bank()
    script = [calling(pay(1, "a")), calling(pay(2, "b"))]

    stopped = way.play(script, box, budget=Budget(max_turns=2), feedback=feedback)
    assert (stopped.error.problems[0].code, codes(stopped)) == ("max_turns", ["ok", "skipped"])
    resumed = way.play([*script, "Done."], box, json.loads(json.dumps(stopped.messages)))

    assert (codes(resumed), ran) == (["duplicate_call", "ok"], [1, 2])


@every_reader_of_ids
def test_repeated_ids(way):
    box, ran = bank()
    script = [
        calling(pay(1, "0"), pay(1, "0"), look("a", "1"), look("a", "1")),
        calling(pay(1, "0"), pay(2, "0"), look("a", "1")),
        "Done.",
    ]

    result = way.play(script, box)

    assert codes(result) == ["ok", "duplicate_call"] * 2 + ["duplicate_call", "ok", "ok"]
    assert (ran, result.status) == ([1, "a", 2, "a"], "answered")


@every_reader
def test_calls_without_ids_each_run_even_with_a_ledger(way, tmp_path):
    box, ran = bank(ledger=tmp_path / "ledger.db")

    way.play([calling(pay(1, ""), pay(1, "")), "Done."], box)

    assert ran == [1, 1]


@every_reader
def test_parameters_pass_through(way):
    limit = "max_output_tokens" if way.api in ("responses", "gemini") else "max_tokens"
    own = {"options": {"num_predict": 77}} if way.api == "ollama" else {limit: 77}

    result = way.play(
        [calling(pay(1), usage=(1, 77)), "Hi."], bank()[0], parallel=False, request=own
    )

    request = way.requests[0]
    assert codes(result) == ["truncated"]
    if way.api == "gemini":
        assert request["generationConfig"] == {"maxOutputTokens": 77}
    elif way.api == "ollama":
        assert request["options"] == {"num_predict": 77}
    elif way.api == "anthropic":
        assert request["tool_choice"] == {"type": "auto", "disable_parallel_tool_use": True}
    else:
        assert request["parallel_tool_calls"] is False and request[limit] == 77


@every_reader
def test_text_calls(way):
    box, ran = bank()
    call = '<tool_call>{"name": "transfer", "arguments": {"amount": %s}}</tool_call>'

    result = way.play(
        [Reply(call % 1, ending="cut_off"), call % 1250, "Done."], box, text_calls=True
    )

    assert (ran, codes(result), result.text) == ([1250], ["truncated", "ok"], "Done.")
    assert not way.requests[0].get("tools") and "Move money." in json.dumps(way.requests[0])
    assert "<tool_response>" in json.dumps(way.history(way.requests[2])[-1])


@every_stream
def test_a_read_only_tool_starts_while_the_model_is_still_writing(way):
    box, ran = bank()
    started, waited, seen = threading.Event(), [], []
    box.register("ping", {"properties": {"n": {}}}, lambda n: started.set(), read_only=True)

    def hold_the_rest(event):
        if any("transfer" in earlier for earlier in seen) and not waited:
            waited.append((started.wait(10), list(ran)))
        seen.append(json.dumps(event))

    script = [calling(("ping", {"n": 1}), pay(5), look("a")), "Done."]
    result = way.play(script, box, pause=hold_the_rest)

    assert waited == [(True, [])]
    assert (ran, codes(result)) == ([5, "a"], ["ok"] * 3)


@every_way
def test_a_silent_server_runs_into_the_time_budget(way):
    release = threading.Event()

    def never(request):
        release.wait(20)
        return "Too late."

    try:
        result = way.play(never, bank()[0], budget=Budget(max_seconds=0.05))
    finally:
        release.set()

    assert result.error.problems[0].code == "max_seconds"


@every_way
def test_a_response_over_its_size_is_dropped(way):
    box, ran = bank()
    reply = Reply("é" * 300, calls=[pay(1)])

    result = way.play([reply], box, budget=Budget(max_response_bytes=500))

    assert (result.error.problems[0].code, ran) == ("max_response_bytes", [])
    assert len(result.messages) == 1
