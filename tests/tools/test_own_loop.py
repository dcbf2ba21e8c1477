"""What someone with their own loop, or a coding agent, asks of a Toolbox."""

import json
import time

import pytest
from anthropic.types import ServerToolUseBlock, TextBlock, ToolUseBlock
from google.genai.types import FunctionCall, Part
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem
from pydantic_ai.messages import TextPart, ToolCallPart

from argguard import Call, Toolbox, ToolError
from argguard._calls.declarations import declare
from argguard.testing import Reply
from tests.support.loop import APIS, response_to
from tests.tools.helpers import call, codes, yes

LS, BROKEN = {"command": "ls"}, "{'command': 'ls',}"
CHAT = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": BROKEN}}
MESSAGE = ChatCompletionMessage(role="assistant", tool_calls=[CHAT])
ITEM = {"type": "function_call", "id": "fc", "call_id": "c", "name": "bash", "arguments": BROKEN}
BLOCKS = [
    TextBlock(type="text", text="Looking."),
    ServerToolUseBlock.model_construct(type="server_tool_use", id="s", name="bash", input=LS),
    ToolUseBlock(type="tool_use", id="c", name="bash", input=LS),
]
GEMINI = FunctionCall(id="c", name="bash", args=LS)
GIVEN = {
    "a Call with text": Call("c", "bash", json.dumps(LS)),
    "chat objects": MESSAGE.tool_calls,
    "one chat object": MESSAGE.tool_calls[0],
    "one chat dict": CHAT,
    "responses": [
        ResponseReasoningItem(type="reasoning", id="r", summary=[]),
        ResponseFunctionToolCall(**ITEM),
    ],
    "anthropic": BLOCKS,
    "anthropic dicts": [block.model_dump() for block in BLOCKS],
    "gemini": [GEMINI],
    "gemini parts": [Part(text="Looking."), Part(function_call=GEMINI, thought_signature=b"s")],
    "gemini on the wire": [{"functionCall": {"id": "c", "name": "bash", "args": LS}}],
    "bedrock": [{"text": "Looking."}, {"toolUse": {"toolUseId": "c", "name": "bash", "input": LS}}],
    "langchain": AIMessage("", tool_calls=[{"id": "c", "name": "bash", "args": LS}]).tool_calls,
    "pydantic ai": [TextPart("Looking."), ToolCallPart("bash", BROKEN, "c")],
}


def shell(**options):
    box, ran = Toolbox(**options), []

    @box.tool
    def bash(command: str):
        ran.append(command)
        return len(ran)

    return box, ran


@pytest.mark.parametrize("given", GIVEN.values(), ids=list(GIVEN))
def test_takes_the_calls_as_an_sdk_gives_them(execute, given):
    box, ran = shell()

    assert [(o.call.id, o.ok) for o in execute(box, given)] == [("c", True)]
    assert ran == ["ls"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, []),
        ({**ITEM, "status": "incomplete"}, ["truncated"]),
        ({**ITEM, "arguments": '{"command": "l'}, ["truncated"]),
        (FunctionCall(name="bash", args=LS, will_continue=True), ["truncated"]),
        ({**CHAT, "function": {"arguments": "{}"}}, ["unknown_tool"]),
        ({**CHAT, "function": {"name": "bash", "arguments": ""}}, ["invalid"]),
    ],
)
def test_a_bad_call_from_an_sdk_is_an_outcome(given, expected):
    box, ran = shell()

    assert (codes(box.execute(given)), ran) == (expected, [])


@pytest.mark.parametrize("given", [MESSAGE, ["bash"], 5, {}, shell()[0].declarations()])
def test_what_is_no_call_is_the_programs_mistake(given):
    with pytest.raises(TypeError, match="calls must be"):
        shell()[0].execute(given)


@pytest.mark.parametrize("side_effect", [False, True])
def test_an_id_that_a_server_gives_to_every_call_says_nothing(side_effect):
    box, _ = shell(parallel_safe=False, side_effect=side_effect, approve=yes, ledger=":memory:")
    turn = [call("bash", "call_0", command=command) for command in ("pytest", "fix", "pytest")]

    assert [outcome.result for outcome in box.execute(turn, scope="s")] == [1, 2, 3]
    assert all(outcome.replayed is side_effect for outcome in box.execute(turn, scope="s"))
    assert codes(box.execute([turn[0], turn[0]], scope="s")) == ["ok", "duplicate_call"]


def test_a_box_sets_defaults_and_a_tool_overrides_them(execute):
    box, order = Toolbox(parallel_safe=False, timeout=None, side_effect=True, approve=yes), []

    def edit(seconds: float):
        time.sleep(seconds)
        order.append(seconds)

    box.tool(edit)
    box.tool(edit, name="hasty", timeout=0.01, read_only=True)

    assert codes(execute(box, [call("edit", seconds=0.2), call("edit", seconds=0)])) == ["ok"] * 2
    assert order == [0.2, 0]
    assert codes(execute(box, call("hasty", seconds=1))) == ["timeout"]


@pytest.mark.parametrize("options", [{"timeout": 0}, {"parallel_safe": "no"}, {"after": ["a"]}])
def test_a_wrong_default_is_refused_at_once(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Toolbox(**options)


@pytest.mark.parametrize("hook", ["approve", "authorize"])
def test_a_hook_may_deny_with_a_reason(execute, hook):
    def deny(call, context):
        raise ToolError("Use git status instead.", retryable=False)

    box, ran = shell(side_effect=True, **{"approve": yes, hook: deny})
    error = execute(box, call("bash", **LS))[0].error

    assert (error.code, error.retryable, ran) == ("denied", False, [])
    assert error.message.endswith("Use git status instead.")


@pytest.mark.parametrize("filler", [".", "line\n", "é😀"])
def test_a_long_tool_error_keeps_its_start_and_its_end(filler):
    def test():
        raise ToolError(f"collected 9 items {filler * 9000} 1 failed")

    box = Toolbox()
    box.tool(test)
    [outcome] = box.execute(call("test"))

    for said in (outcome.to_json(), outcome.to_text()):
        assert "collected 9 items" in said and "1 failed" in said
        assert len(said.encode()) < 2048


def test_editing_the_parameters_of_a_request_changes_no_later_tool():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    declare("count", schema).parameters["properties"]["n"]["type"] = "string"

    assert declare("count", schema).parameters["properties"] == {"n": {"type": "integer"}}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("ending", "expected"), [("normal", "ok"), ("cut_off", "truncated")])
def test_a_whole_response_tells_whether_its_call_was_cut_off(api, ending, expected):
    box, ran = shell()
    response = response_to(Reply(calls=[("bash", {"command": "ls"})], ending=ending), api)

    assert codes(box.execute(response)) == [expected]
    assert len(ran) == (ending == "normal")
