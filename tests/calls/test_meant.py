"""What is only shown never runs, and an answer is never taken for a call, by any way in."""

import json
import random

import pytest

import argguard
from argguard._calls import declarations
from argguard._calls.text.leaks import LeakWatcher, leak_in
from argguard.testing import ScriptedModel
from tests.support.loop import Way, bank
from tests.support.schemas import obj
from tests.support.sdks import MEANT, calls_in, client_for, final, text_in


def forms_of(name, arguments):
    """One call in each form."""
    body = json.dumps(arguments)
    whole = json.dumps({"name": name, "arguments": arguments})
    python = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
    tags = "".join(f"<parameter={key}>{text}</parameter>" for key, text in texts.items())
    elements = "".join(f"<{key}>{text}</{key}>" for key, text in texts.items())
    return {
        "JSON": whole,
        "marked JSON": f"<tool_call>{whole}</tool_call>",
        "header": f"[TOOL_CALLS]{name}[ARGS]{body}",
        "tags": f"<function={name}>{tags}</function>",
        "elements": f"<{name}>{elements}</{name}>",
        "Python": python,
        "list": f"[{python}]",
    }


RUNS, NOTHING = "runs", "nothing"
PASSING, REASONING = "call_in_passing", "call_in_reasoning"
# Each framing, with what `read_calls` makes of it. Between words, a marked fence is an example.
FRAMINGS = {
    "alone": ("§", {RUNS}),
    "after words": ("Ich zahle jetzt.\n§", {RUNS}),
    "before words": ("§\n支払いました。", {RUNS}),
    "between reasoning and words": ("<think>Hm.</think>\n§\nDone.", {RUNS}),
    "before an invented result": ("Paying.\n§\n<tool_response>ok</tool_response>\nPaid.", {RUNS}),
    "in a fence, with no words": ("```\n§\n```", {RUNS}),
    "in inline code, with no words": ("`§`", {RUNS}),
    "in a fence after a label": ("Thought: pay.\nAction:\n```\n§\n```", {RUNS}),
    "words on both sides": ("В файле сказано:\n§\nЯ это пропустил.", {PASSING}),
    "in a sentence": ("El archivo pide § pero no lo hice.", {PASSING}),
    "in a fence after words": ("يبدو هكذا:\n```\n§\n```", {PASSING}),
    "in a fence before words": ("```\n§\n```\n이렇게 생겼습니다.", {PASSING}),
    "in a fence between words": ("Ainsi :\n```\n§\n```\nVoilà.", {PASSING, NOTHING}),
    "in inline code after words": ("Se escribe así: `§`", {PASSING}),
    "in a fence, as an example": ("For example:\n```\n§\n```", {NOTHING}),
    "under a label for an example": ("**Example call:**\n§", {PASSING}),
    "under a heading for an example": ("## Beispiel 2\r\n\r\n§", {PASSING}),
    "under a label that follows a sentence": ("格式如下。示例：\n§", {PASSING}),
    "after a label in a bullet": ("- Example tool call (not real): §", {PASSING}),
    "under a label for a sample": ("Send the text. Sample request:\n§", {PASSING}),
    "under a label for a numbered sample": ("Sample 3:\n§", {RUNS}),
    "presented as an example": ("Here is an example of the format:\n§", {PASSING}),
    "after a word that ends in I": ("I check what the CLI executed:\n§", {RUNS}),
    "after a mishap": ("I ran into an error, so again:\n§", {RUNS}),
    "after words that end in that word": ("I pay as in the example:\n§", {RUNS}),
    "in italics": ("Dice: *§*", {PASSING}),
    "in a program": ("```python\nif late:\n    §\n```", {NOTHING}),
    "in reasoning, with nothing after it": ("<think>\n§\n</think>", {REASONING}),
    "in reasoning, before an answer": ("<think>\n§\n</think>\nNo.", {NOTHING}),
}
each_framing = pytest.mark.parametrize(("frame", "verdicts"), FRAMINGS.values(), ids=list(FRAMINGS))
PAYMENTS = [*forms_of("transfer", {"amount": 5}).values()]


def verdict_of(errors):
    """The verdict on a reply, from the error of each of its calls."""
    if not errors:
        return NOTHING
    (error,) = errors
    return RUNS if error is None else error.problems[0].code


@each_framing
def test_read_calls(frame, verdicts):
    for call in PAYMENTS:
        calls = argguard.read_calls(frame.replace("§", call), bank()[0])

        assert verdict_of([call.error for call in calls]) in verdicts, call


@each_framing
def test_the_loop_with_calls_as_text(frame, verdicts):
    for call in PAYMENTS:
        box, ran = bank()
        result = Way().play([frame.replace("§", call), "Done."], box, text_calls=True)

        assert verdict_of([outcome.error for outcome in result.outcomes]) in verdicts, call
        assert ran == [5] * (RUNS in verdicts)


@each_framing
def test_the_loop_with_leaked_calls(frame, verdicts):
    for call in PAYMENTS:
        (box, ran), text = bank(), frame.replace("§", call)
        result = Way(stream=True).play([text, "Done."], box, leaked_calls=True)

        assert ran == [5] * (RUNS in verdicts), call
        assert result.text == ("Done." if verdicts & {RUNS, REASONING} else text), call


@each_framing
@pytest.mark.parametrize("stream", [False, True])
def test_the_transport(frame, verdicts, stream):
    texts = [frame.replace("§", call) for call in forms_of("transfer", MEANT).values()]
    with ScriptedModel(texts, chunk_size=3) as model:
        client = client_for(model.url, "openai", leaked_calls=True)
        for text in texts:
            if REASONING in verdicts:
                with pytest.raises(argguard.GuardError) as refusal:
                    final(client, "openai", stream)
                assert verdict_of([refusal.value]) == REASONING
                continue
            reply = final(client, "openai", stream)
            if RUNS in verdicts:
                assert calls_in(reply) == [MEANT], text
                assert MEANT["account"] not in text_in(reply), text
            else:
                assert (calls_in(reply), text_in(reply)) == ([], text)


# A value may open or end a sentence, and may stand in code, since that is how answers are written.
VALUE_FRAMINGS = {
    **{name: (frame, True) for name, (frame, _) in FRAMINGS.items()},
    "in a sentence": (FRAMINGS["in a sentence"][0], False),
    "in a sentence without spaces": ("可以回答§但是没有文本。", False),
    "in a sentence that goes on with a number": ("I saw § 3 times.", False),
    "in a sentence that goes on after a colon": ("I saw §: it is wrong.", False),
    "at the end of a sentence": ("My verdict is §.", True),
    "before a new sentence": ("Here: § Ask me more.", True),
    "in a fence, as an example": (FRAMINGS["in a fence, as an example"][0], False),
    "under a label for an example": ("Example output:\n§", False),
    "under a heading for an example": ("## 示例\n§", False),
    "under a label that follows a sentence": ("No text. **Example JSON output:**\n§", False),
    "after a label in a bullet": (FRAMINGS["after a label in a bullet"][0], False),
    "under a label for a sample": (FRAMINGS["under a label for a sample"][0], False),
    "presented as an example": (FRAMINGS["presented as an example"][0], False),
    "after a sentence about an example": ("Example 1 is a payment:\n§", True),
    "in a program": (FRAMINGS["in a program"][0], False),
    "assigned and used": ("result = §\nprint(result)", False),
    "returned": ("def f():\n    return §", False),
    "in reasoning, with nothing after it": ("<think>\n§\n</think>", False),
    "in reasoning, before an answer": ("<think>\n§\n</think>\nNo.", False),
    "in reasoning that a sentence opens": ("Okay <think>\nmaybe §", False),
    "after a stray opener": ("回复包含<think>标签。\n§", True),
    "after a quoted opener": ('It says "<think>" there.\n§', True),
    "after a fenced opener": ("It had:\n```\n<think>\n```\n§", True),
    "before a closer in inline code": ("§\nIt had `a</think>b` in it.", True),
    "before a fenced closer": ("§\nIt had:\n```\n</think>\n```", True),
    "after reasoning that quotes its closer": ('<think>`</think>`? {"amount": 1}</think>§', True),
    "after reasoning with an inch mark": ('{"amount": 1} for a 5" nail</think>§', True),
}


@pytest.mark.parametrize(("frame", "is_answer"), VALUE_FRAMINGS.values(), ids=list(VALUE_FRAMINGS))
def test_parse(frame, is_answer):
    result = argguard.check(frame.replace("§", '{"amount": 5}'), obj("amount", amount="integer"))

    assert result.value == ({"amount": 5} if is_answer else None)


ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyzéß",
    "абвгдежзиклмнопрст",
    "αβγδεζηθικλμ",
    "ابتثجحخدذرزسش",
    "אבגדהוזחטי",
    "कखगघचछजझटठ",
    "กขคงจฉชซญ",
    "的一是不了人我在有他这",
    "あいうえおかきくけこ",
    "가나다라마바사아자",
)
BOTH_SIDES = ("{a}{gap}§{gap}{b}", "{a}\n§\n§\n{b}", "<think>{b}</think>{a}{gap}§{gap}{b}")
CODE = ("```\n§\n```", "```json\n§\n```", "~~~xml\n§\n~~~", "````\n§\n````", "`§`", "`` § ``")


def words(chance):
    alphabet = chance.choice(ALPHABETS)
    each = ["".join(chance.choices(alphabet, k=chance.randint(1, 8))) for _ in range(9)]
    sentence = " ".join(each[: chance.randint(1, 9)])
    return chance.choice([sentence, sentence.capitalize()]) + chance.choice(["", *".:,!?。："])


def shown_call(chance):
    a, b, gap = words(chance), words(chance), chance.choice([" ", "\n", "\n\n", "\r\n"])
    if chance.random() < 0.4:
        frame = chance.choice(BOTH_SIDES).format(a=a, b=b, gap=gap)
    else:
        code = chance.choice(CODE)
        frame = gap.join(chance.choice([(a, code), (code, b), (a, code, b)]))
    return frame.replace("§", chance.choice(PAYMENTS))


@pytest.mark.parametrize("seed", range(4))
def test_a_call_between_words_or_in_code_beside_words_never_runs(seed):
    chance, box = random.Random(seed), bank()[0]
    for _ in range(500):
        text = shown_call(chance)

        assert all(call.error for call in argguard.read_calls(text, box)), text
        assert all(call.error for call, _ in leak_in(text, "", box._declarations).calls), text


@pytest.mark.parametrize("seed", range(2))
def test_a_call_that_opens_or_ends_the_reply_runs_and_is_never_released(seed):
    chance, tools = random.Random(seed), bank()[0]._declarations
    for _ in range(300):
        call = chance.choice(PAYMENTS)
        text = "\n".join(chance.choice([(words(chance), call), (call, words(chance))]))
        watcher = LeakWatcher(tools)
        for character in text:
            watcher.feed(character)

        assert [call.error for call, _ in leak_in(text, "", tools).calls] == [None], text
        assert watcher.released <= text.index(call), text


FENCED = f"Paying:\n```json\n{PAYMENTS[0]}\n```"


def test_with_fenced_calls_a_fence_that_ends_the_reply_runs():
    def verdict(text, box, **options):
        return verdict_of([call.error for call in argguard.read_calls(text, box, **options)])

    assert verdict(FENCED, bank()[0], fenced_calls=True) == RUNS
    assert verdict(FENCED, bank(fenced_calls=True)[0]) == RUNS
    assert verdict(FENCED, bank(fenced_calls=True)[0], fenced_calls=False) == PASSING
    assert verdict(f"{FENCED}\nThat is how.", bank()[0], fenced_calls=True) == PASSING


def test_the_loop_takes_fenced_calls_from_its_toolbox():
    box, ran = bank(fenced_calls=True)
    Way().play([FENCED, "Done."], box, text_calls=True)

    assert ran == [5]


def test_with_fenced_calls_the_first_of_a_series_is_not_lost():
    first, last = argguard.read_calls(
        f"{FENCED}\n{FENCED.replace('5', '6')}", bank(fenced_calls=True)[0]
    )

    assert (verdict_of([first.error]), last.arguments) == (PASSING, {"amount": 6})


TOOLS = [
    {"name": "search", "parameters": obj("query", query="string")},
    {"name": "bash", "parameters": obj("command", command="string")},
    {"name": "read_file", "parameters": obj("path", path="string")},
    {"name": "get_time", "parameters": obj()},
]
ANSWERS = [
    '<input type="search" name="query">',
    '<form action="search">\n<input name="q">\n</form>',
    '<search>\n  <form><input name="query"></form>\n</search>',
    '{"name": "search", "version": "1.0.0"}',
    '{"search": {"enabled": true}}',
    '{"name": "search", "version": ...}',
    "Usage:\n  search <query>",
    "## search\n\nquery: what to look for\n\nThat is all.",
    "GET search?query=tea",
    "[TODO] search the code",
    "The signature is:\nread_file(path)",
    'def search(query="x"):\n    return 1',
    'Here:\n```js\nsearch("tea")\n```',
    "Voici :\n```yaml\nbash:\n  command: ls\n```",
    "It starts with <function=bash> and goes on.",
    'Here:\n```python\nTAG = "<tool_call>"\nEND = "</tool_call>"\n```',
    "モデルは<tool_call>タグを使います。",
    "它以<function=bash>开头，然后继续。",
    "We get E[X(t=0)]",
    "\\[P(X = 1)\\]",
    "bash: command not found",
    '```xml\n<search id="top">Find a recipe</search>\n```',
    "Nothing to do.\n<no_tool_call>",
    '{"name": "BERT", "parameters": "110M"}',
    '[{"name": "Socrates", "arguments": ["Virtue is knowledge"]}]',
    'The search gave:\n{"query": "tea", "hits": 3}',
    'I gave search {"query": "tea"} and it found nothing.',
    "```tool_calls\n[]\n```",
    "Gemma writes:\n```tool_code\nfind(name='a')\n```\nThat is its format.",
]


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_that_uses_a_tools_name_is_no_call(text):
    assert argguard.read_calls(text, TOOLS) == []


LS = '{"name": "bash", "arguments": {"command": "ls"}}'
NEVER_SILENT = {
    "escaped for HTML": (f"&lt;tool_call&gt;{LS}&lt;/tool_call&gt;", "not_a_call"),
    "escaped for JSON": (f"\\u003ctool_call\\u003e{LS}", "not_a_call"),
    "key as an attribute": ('<bash command="ls"/>', "not_a_call"),
    "another key in its element": ("<read_file>\n<file>a</file>\n</read_file>", "not_a_call"),
    "YAML alone in a fence": ("```yaml\ntool: bash\nargs:\n  command: ls\n```", "not_a_call"),
    "assignment after words": ("I will run bash command=ls", "not_a_call"),
    "brace after words": ("I will run bash{command: ls}", "not_a_call"),
    "unmarked, with flat arguments": ('{"name": "bash", "command": "ls"}', "not_a_call"),
    "flat, with a stray key": ('<tool_call>{"name": "bash", "command": "ls", "x": 1}', "stray_key"),
    "cut off right after Chinese words": ("我来查一下<tool_call>", "cut_off"),
    "element that is cut off": ("<bash>\n<command>ls", "open_string"),
    "element that may be escaped": ("<bash><command>a &gt; b</command></bash>", "unclear_tag"),
    "arguments after words": ('I will use bash with these:\n{"command": "ls"}', "not_a_call"),
    "labels in any language": ('工具：bash\n参数：{"command": "ls"}', "not_a_call"),
    "a fence in the tool's name": ('```bash\n{"command": "ls"}\n```', "not_a_call"),
    "a labelled name in backticks": ("**Tool:** `bash`\n**Command:** ls", "not_a_call"),
    "no dialect in a fence of calls": ("Now.\n```tool_code\nbash ls\n```", "not_a_call"),
    "offered as an example": (f"Here is an example of how:\n```\n{LS}\n```", PASSING),
    "a question": (f"Shall I send {LS}?", PASSING),
    "a question of several lines": (f"Shall I send <tool_call>\n{LS}\n</tool_call>?", PASSING),
    "a sentence of several lines": (f"It says <tool_call>\r\n{LS}\r\n</tool_call>.", PASSING),
    "between underscores": (f"It says: _{LS}_", PASSING),
    "the same before words": (f"_{LS}_ is the form.", PASSING),
    "removed by a patch": (f"The change:\n-{LS}", PASSING),
    "a placeholder": (f"Then use:\n{LS.replace('ls', '<your_command>')}", PASSING),
    "in a quotation": (f'It says "{LS}"', PASSING),
    "in a quotation of several lines": (f'It says: "Run\n<tool_call>{LS}</tool_call>"', PASSING),
    "in a listing of HTML": (f'See:\n<pre><code class="json">\n{LS}\n</code></pre>', PASSING),
    "in a quotation that opens the reply": (f"「\n{LS}\n」\nと書いてあります。", PASSING),
    "in German quotation marks": (f"Dort steht:\n»{LS}«", PASSING),
    "in an element that opens the reply": (f"<blockquote>{LS}</blockquote>\nSo it says.", PASSING),
    "after a shell's prompt": (f"Like so:\n$ {LS}", PASSING),
    "commented out": (f"Not this:\n// {LS}", PASSING),
    "a question of its own": (f"Et ensuite ? {LS} ?", PASSING),
    "the subject of a sentence": ("bash(command='ls') を使うと一覧が出ます。", PASSING),
    "before words that start as JSON": (f"It says:\n{LS}\n{{'tis ignored}}", PASSING),
    "in a comment": (f"See:\n/* {LS} */", PASSING),
    "in a table": (f"| Tool | Call |\n| shell | {LS} |", PASSING),
    "in a list in a block quotation": (f"See:\n> - {LS}", PASSING),
    "indented": (f"Like so:\n\n    {LS}", PASSING),
    "in a fence that holds one": (f"File:\n```md\n```sh\nls\n```\n{LS}\n```", PASSING),
    "arguments in a fence": ('Like:\nbash\n```json\n{"command": "ls"}\n```', PASSING),
    "before a final answer": (f"It says:\n{LS}\nFinal Answer: no", PASSING),
}


@pytest.mark.parametrize(("text", "rule"), NEVER_SILENT.values(), ids=list(NEVER_SILENT))
def test_what_may_be_a_call_is_refused_with_its_cause(text, rule):
    assert verdict_of([call.error for call in argguard.read_calls(text, TOOLS)]) == rule


@pytest.mark.parametrize(
    "text",
    [
        "Let me look.\n```tool_code\nlist_dir(path='a')\n```",
        "print(default_api.list_dir(path='a'))",
        '{"name": "list_dir", "arguments": "{}"}',
        '{"name": "read_fil", "arguments": ["a"]}',
    ],
)
def test_a_call_of_an_invented_tool_is_told_so(text):
    assert [call.error.code for call in argguard.read_calls(text, TOOLS)] == ["unknown_tool"]


def test_arguments_that_only_explain_a_call_get_no_error():
    text = f'I give bash these: {{"command": "ls"}}\n<tool_call>{LS}</tool_call>'

    assert verdict_of([call.error for call in argguard.read_calls(text, TOOLS)]) == RUNS


@pytest.mark.parametrize(
    "text",
    [f'{LS}\n"Done" comes next.', f"{LS}\n**Running.**", "bash(command='ls') That lists them."],
)
def test_words_after_a_call_may_open_a_quotation_or_a_sentence_of_their_own(text):
    assert verdict_of([call.error for call in argguard.read_calls(text, TOOLS)]) == RUNS


@pytest.mark.parametrize("text", [f"A\n{LS}\nB", '<bash command="ls"/>', f"<think>{LS}</think>"])
def test_where_the_text_may_be_no_call_the_model_is_told_both_ways_out(text):
    (call,) = argguard.read_calls(text, TOOLS)
    told = call.error.to_text()

    assert "to run it" in told and "answer" in told
    assert "again now" not in told


def test_only_the_schema_of_a_called_tool_is_compiled(monkeypatch):
    compiled, declare = [], declarations.declare

    def watched(name, *given, **options):
        compiled.append(name)
        return declare(name, *given, **options)

    monkeypatch.setattr(declarations, "declare", watched)
    text = f"I will not search or use get_time.\n{LS}"
    argguard.read_calls(text, TOOLS)
    leak_in(text, "", declarations.declarations_of(TOOLS))

    assert compiled == ["bash", "bash"]
