"""The gateway's defaults, for clients whose authors know nothing of it, in all five APIs."""

import json
import time
from contextlib import contextmanager

import httpx2
import pytest

from argguard.testing import Reply, ScriptedModel
from tests.support.case_files import outside_file, own_cases
from tests.support.sdks import each_way, leaked
from tests.support.servers import gateway
from tests.support.wire import APIS, path_of, payloads_in, read_reply, request_of

EDIT = {"type": "object", "properties": {"old": {"type": "string"}, "new": {"type": "string"}}}
FIELDS = {
    "command": {"type": "string"},
    "timeout": {"type": "integer"},
    "edits": {"type": "array", "items": EDIT},
    "env": {"type": "object", "additionalProperties": {"type": "string"}},
}
OPEN = {"type": "object", "properties": FIELDS, "required": ["command"]}
CLOSED = OPEN | {"additionalProperties": False}
LS = {"command": "ls"}
WRONG = LS | {"timeout": "soon"}
each_api = pytest.mark.parametrize("api", APIS)
each_form = pytest.mark.parametrize("form", ["native", "leaked"])


class Rig:
    """A gateway before a scripted model. The last reply of a script is kept up for ever."""

    def __init__(self):
        self.script = []

    def reply(self, _):
        return self.script.pop(0) if self.script[1:] else self.script[0]

    def post(self, script, api="openai", stream=True, schema=OPEN, **more):
        self.script[:], self.model.requests[:] = script, []
        request = request_of(api, stream, tool={"name": "bash", "parameters": schema}) | more
        return self.http.post(self.gateway.url + path_of(api, stream), json=request)

    def seen(self, script, api="openai", stream=True, **request):
        response = self.post(script, api, stream, **request)
        return read_reply(api, stream, response.raise_for_status().text)

    def calls(self, *arguments, **request):
        return [(call.name, call.arguments) for call in self.seen(*arguments, **request).calls]

    @property
    def generations(self):
        return len(self.model.requests)


@contextmanager
def rigged(*flags, **script_options):
    rig = Rig()
    with (
        ScriptedModel(rig.reply, **script_options) as rig.model,
        gateway(rig.model.url, *flags) as rig.gateway,
        httpx2.Client(timeout=30) as rig.http,
    ):
        yield rig


@pytest.fixture(scope="module")
def rig():
    with rigged() as running:
        yield running


@pytest.fixture(scope="module")
def forwarding():
    with rigged("--on-refusal", "forward") as running:
        yield running


def call(arguments, form="native", name="bash", text="", **reply):
    if form == "leaked":
        return Reply(text + leaked(json.dumps(arguments), name), **reply)
    return Reply(text, calls=[(name, arguments)], **reply)


def error_in(api, stream, response):
    """The message of the gateway's error, and what stands beside it."""
    body = next(one for one in payloads_in(api, stream, response.text) if one.get("error"))
    if api == "ollama":
        return body["error"], body["argguard"]
    return body["error"]["message"], body["error"]["argguard"]


EDITS = [{"old": "a", "new": "b"}]
CLOSING_TAGS = {"command": "echo '</parameter>\n</function>\n</tool_call> ends a call'"}
HABITS = {
    "a number as a string": ("bash", LS | {"timeout": "5000"}, LS | {"timeout": 5000}),
    "an array as a string": ("bash", LS | {"edits": json.dumps(EDITS)}, LS | {"edits": EDITS}),
    "a name in another case": ("Bash", LS, LS),
    "closing tags in a value": ("bash", CLOSING_TAGS, CLOSING_TAGS),
}


@each_api
@each_form
@pytest.mark.parametrize("habit", HABITS)
def test_a_harmless_habit_costs_no_request(rig, habit, form, api):
    name, sent, meant = HABITS[habit]

    assert rig.calls([call(sent, form, name)], api) == [("bash", meant)]
    assert rig.generations == 1


@each_api
@each_way
@each_form
def test_a_key_that_the_schema_allows_is_asked_about_once(rig, form, stream, api):
    described = LS | {"description": "Lists files."}

    assert rig.calls([call(described, form)], api, stream) == [("bash", described)]
    assert rig.generations == 2
    assert rig.calls([call(described, form), call(LS, form)], api, stream) == [("bash", LS)]


@pytest.mark.parametrize(
    "kept", [{"edits": [{"old": "a", "new": "b", "why": "typo"}]}, {"timeouts": 5}], ids=str
)
def test_a_nested_key_and_a_near_miss_may_be_kept_too(rig, kept):
    assert rig.calls([call(LS | kept)]) == [("bash", LS | kept)]
    assert rig.generations == 2


def test_a_kept_key_lets_no_other_go_unasked(rig):
    noted = LS | {"note": "x"}
    script = [call(noted), call(noted | {"timeuot": 5}), call(noted | {"timeout": 5})]

    assert rig.calls(script) == [("bash", noted | {"timeout": 5})]


def test_in_the_last_attempt_an_unknown_key_passes_but_a_new_near_miss_does_not(rig):
    noted = LS | {"note": "x"}

    assert rig.calls([call(WRONG), call(WRONG), call(noted)]) == [("bash", noted)]
    typo = rig.post([call(WRONG), call(WRONG), call(LS | {"timeouts": 5})], stream=False)
    assert typo.status_code == 422


@pytest.mark.parametrize(
    ("sent", "schema"),
    [(LS | {"note": "x"}, CLOSED), ({"command": "cd C:\temp", "note": "x"}, OPEN)],
    ids=["the schema forbids it", "another value is suspect"],
)
def test_keeping_a_key_excuses_nothing_else(rig, sent, schema):
    assert rig.post([call(LS | {"note": "x"}), call(sent)], stream=False, schema=schema).is_error


def test_the_flags_make_it_strict_again():
    with rigged("--no-coerce", "--extra", "closed") as strict:
        for sent in (LS | {"timeout": "5000"}, LS | {"note": "x"}):
            assert strict.post([call(sent)], stream=False).status_code == 422


@each_api
@each_way
def test_a_refusal_is_one_sentence_with_the_json_beside_it(rig, stream, api):
    response = rig.post([call(WRONG)], api, stream)
    message, details = error_in(api, stream, response)

    assert message == (
        'argguard stopped the model\'s call to "bash" after 3 attempts, '
        "because it did not fit the schema."
    )
    assert (details["code"], details["problems"][0]["path"]) == ("invalid", "/timeout")
    assert (response.status_code, rig.generations) == (200 if stream else 422, 3)


@each_way
def test_no_word_of_the_details_makes_pi_try_again(rig, stream):
    response = rig.post([call(LS | {"timeout": "5000 \\ \u5001"})], "anthropic", stream)
    (problem,) = error_in("anthropic", stream, response)[1]["problems"]

    assert problem["path"] == "/timeout" and "5000" in problem["message"]
    assert "timeout" not in response.text and "5000" not in response.text


def test_a_sentence_repeats_no_name_that_the_model_made_up(rig):
    message, _ = error_in("openai", False, rig.post([call(LS, name="timeout")], stream=False))

    assert "timeout" not in message and "a tool that does not exist" in message


def test_a_stream_of_responses_ends_in_the_failure_that_codex_does_not_retry(rig):
    first, *_, last = payloads_in("responses", True, rig.post([call(WRONG)], "responses").text)

    assert (last["type"], last["response"]["id"]) == ("response.failed", first["response"]["id"])
    assert last["response"]["error"]["code"] == "invalid_prompt"


@each_api
@each_way
@each_form
def test_a_whole_and_strict_last_attempt_may_be_forwarded(forwarding, form, stream, api):
    assert forwarding.calls([call(WRONG, form)], api, stream) == [("bash", WRONG)]
    assert forwarding.generations == 3


def test_an_unknown_tool_is_forwarded_beside_a_repaired_call(forwarding):
    both = Reply(calls=[("bash", "{'command': 'ls'}"), ("zsh", LS)])

    assert forwarding.calls([both]) == [("bash", LS), ("zsh", LS)]


NEVER_FORWARDED = {
    "cut off": call(WRONG, ending="cut_off"),
    "dropped": call(WRONG, ending="dropped"),
    "not closed": call('{"command": "rm -r /tmp/a'),
    "not strict": call("{'command': 'ls', 'timeout': 'soon'}"),
    "a repeated key": call('{"command": "ls", "command": "pwd"}'),
    "beside an unreadable call": Reply(calls=[("bash", WRONG), ("bash", "{")]),
    "in reasoning": Reply(reasoning=leaked(json.dumps(WRONG), "bash")),
    "one of two in the text": leaked(json.dumps(WRONG), "bash") + leaked(json.dumps(LS), "bash"),
}


@pytest.mark.parametrize("name", NEVER_FORWARDED)
def test_a_cut_off_or_unreadable_call_is_never_forwarded(forwarding, name):
    text = forwarding.post([NEVER_FORWARDED[name]]).text

    assert "argguard stopped" in text and '"tool_calls"' not in text


@each_way
def test_a_typed_answer_is_forwarded_by_the_same_rule(forwarding, stream):
    typed = {"type": "json_schema", "json_schema": {"name": "job", "schema": OPEN}}
    whole = json.dumps(WRONG)

    assert forwarding.seen([whole], stream=stream, response_format=typed).text == whole
    cut = Reply(whole, ending="cut_off")
    assert "argguard stopped" in forwarding.post([cut], stream=stream, response_format=typed).text


@each_api
@each_way
def test_the_usage_is_the_last_attempts(rig, stream, api):
    script = [call(WRONG, usage=(7001, 11)), call(LS, usage=(7100, 13))]
    counted = {"stream_options": {"include_usage": True}} if api == "openai" and stream else {}
    payloads = payloads_in(api, stream, rig.post(script, api, stream, **counted).text)
    last = json.dumps(payloads[-2:])

    assert ": 7100" in last and ": 13" in last and ": 14101" not in last


def test_what_a_reask_cost_is_in_the_log_and_the_metrics():
    with rigged() as own:
        secret = LS | {"note": "x", "env": {"hunter2": []}}
        own.calls([call(secret, usage=(700, 11)), call(LS)], stream=False)
        metrics = own.http.get(f"{own.gateway.url}/metrics").text

    refusal, reask = own.gateway.messages
    assert refusal.startswith('refused a call to "bash": invalid (')
    assert "/env/* type" in refusal and "/note unknown_key" in refusal
    assert "hunter2" not in refusal
    assert reask == "asked the model again, after a reply of 700 input and 11 output tokens"
    assert "function_call_proxy_reasks_total 1.0" in metrics
    assert 'function_call_proxy_reask_tokens_total{direction="input"} 700.0' in metrics


@each_api
@each_form
@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ("I will list them. ", "I will list them. "),
        ("\nI will list them. Once more. ", "I will list them. Once more. "),
        ("I will look. ", "I will list them. I will look. "),
    ],
)
def test_a_stream_does_not_repeat_its_start(rig, again, shown, form, api):
    wrong = call(WRONG, form, text="I will list them. ")
    seen = rig.seen([wrong, wrong, call(LS, form, text=again)], api)

    assert (seen.text, len(seen.calls)) == (shown, 1)


@pytest.mark.parametrize(
    ("api", "kind"),
    [("openai", None), ("responses", "response.in_progress"), ("anthropic", "ping")],
)
def test_a_held_stream_is_kept_alive_by_events_of_its_api(api, kind):
    def pause(event):
        time.sleep(4.3 if "slow" in str(event) and "command" not in str(event) else 0)

    sent = '{"command":     "slow"}'
    with rigged(pause=pause, chunk_size=16) as own:
        text = own.post([call(sent)], api).text

    payloads = payloads_in(api, True, text)
    before_the_call = payloads[: next(n for n, one in enumerate(payloads) if "bash" in str(one))]
    filler = before_the_call[-1]
    assert filler.get("type") == kind and ": keep-alive" not in text
    assert api != "openai" or filler["choices"][0]["delta"] == {}
    numbers = [one["sequence_number"] for one in payloads if "sequence_number" in one]
    assert numbers == list(range(len(numbers)))
    assert len(before_the_call) > (2 if api == "responses" else 1)
    assert read_reply(api, True, text).calls[0].arguments == json.loads(sent)


def test_text_in_a_fence_that_follows_words_is_not_held_back():
    answer, waited = "Run this:\n```bash\nls -l\n```\nIt lists the files.", []

    def pause(event):
        if event["choices"][0].get("finish_reason"):
            deadline = time.monotonic() + 5
            while "files" not in "".join(shown) and time.monotonic() < deadline:
                time.sleep(0.01)
            waited.append("".join(shown))

    shown = []
    with rigged(pause=pause) as own:
        own.script[:] = [answer]
        request = request_of("openai", True, tool={"name": "bash", "parameters": OPEN})
        with own.http.stream("POST", f"{own.gateway.url}/chat/completions", json=request) as reply:
            for line in reply.iter_lines():
                shown.append(read_reply("openai", True, line).text)

    assert waited == [answer]


def answers_without_a_call():
    def has_no_call(case):
        return "tools" not in case or case["expect"] in ("none", "no_run")

    return {case["id"]: case["raw"] for case in own_cases("framing") if has_no_call(case)}


@each_way
@pytest.mark.parametrize("agent", ["pi", "opencode", "qwen", "codex", "codex-ff"])
def test_an_answer_arrives_as_it_was_written_under_each_agents_tools(rig, agent, stream):
    tools = json.loads(outside_file("agent_tools.json").read_text())[agent]["tools"]
    api = "responses" if agent.startswith("codex") else "openai"
    changed = []
    for id, answer in answers_without_a_call().items():
        response = rig.post([answer], api, stream, tools=tools)
        is_failure = "argguard stopped" in response.text or rig.generations != 1
        if is_failure or read_reply(api, stream, response.text) != (answer, []):
            changed.append(id)

    assert changed == []


@pytest.mark.parametrize("api", ["openai", "gemini", "ollama"])
@each_form
@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ("Sorry.", "Let me.\n\nSorry."),
        ("Let", "Let me.\n\nLet"),
        ("Let me...", "Let me..."),
        ("", "Let me."),
    ],
)
def test_the_words_of_two_attempts_do_not_run_together(rig, again, shown, form, api):
    script = [call(WRONG, form, text="Let me."), call(LS, form, text=again)]

    assert rig.seen(script, api).text == shown


@pytest.mark.parametrize("schema", [None, {}, {"type": "object", "properties": []}])
def test_a_tool_without_parameters_is_asked_once_about_a_key(rig, schema):
    described = {"description": "Lists files."}

    assert rig.calls([call(described)], "ollama", schema=schema) == [("bash", described)]
    assert rig.calls([call({})], "ollama", schema=schema) == [("bash", {})]


def test_a_keyword_that_is_null_counts_as_absent(rig):
    fields = {"command": {"type": "string", "enum": None}, "timeout": {"const": None}}
    schema = {"type": "object", "properties": fields, "required": None}

    assert rig.calls([call(LS)], schema=schema) == [("bash", LS)]
    assert rig.post([call(WRONG)], stream=False, schema=schema).status_code == 422


def test_json_mode_wraps_no_value_in_a_list(rig):
    json_mode = {"type": "json_object"}

    assert rig.seen(["42", '{"n": 42}'], response_format=json_mode).text == '{"n": 42}'
