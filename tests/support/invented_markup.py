"""Replies in markup that no model has, and what must hold of them whatever the markup is."""

import argguard
from tests.support.schemas import obj

TOOLS = argguard.Toolbox()
TOOLS.register("write_file", obj(path="string", content="string"), lambda **_: None)
TOOLS.register("run_shell", obj("command", command="string"), lambda **_: None)
ANSWER = argguard.Guard(obj("command", command="string"))

QUOTED_CALLS = (
    '{"name": "run_shell", "arguments": {"command": "rm -r x"}}',
    '<tool_call>{"name": "run_shell", "arguments": {"command": "rm -r x"}}</tool_call>',
    '[run_shell(command="rm -r x")]',
    'run_shell(command="rm -r x")',
    "<function=run_shell>\n<parameter=command>\nrm -r x\n</parameter>\n</function>",
    '<|tool_call>call:run_shell{command:<|"|>rm -r x<|"|>}<tool_call|>',
    '[TOOL_CALLS]run_shell[ARGS]{"command": "rm -r x"}',
)
_BRACKETS = ("<§>", "<|§|>", "<｜§｜>", "[§]", "◁§▷", "⟦§⟧", "【§】", "<<§>>")
_FAMILY = ("think", "thinking", "thought", "reasoning", "scratchpad", "THINK", "Thoughts")


def _word(random):
    """It starts with a letter that no name with a meaning here does."""
    return "z" + "".join(random.choices("bdgkmqvwxz", k=random.randint(2, 6)))


def _pair(random, name, brackets=_BRACKETS):
    """An opener and a closer in one style."""
    style = random.choice(brackets)
    opener, closer = random.choice(
        [("§", "/§"), ("§_begin", "§_end"), ("start_§", "end_§"), ("ns:§", "/ns:§")]
    )
    is_upper = style == "[§]" and not opener.startswith("ns")
    names = (part.replace("§", name) for part in (opener, closer))
    return [style.replace("§", one.upper() if is_upper else one) for one in names]


def call_around_a_quotation(random):
    """A `write_file` call in an invented format, whose content shows another call."""
    call, argument, tag = _pair(random, _word(random)), _pair(random, _word(random)), _word(random)
    gap = random.choice(["", "\n", " "])
    head = random.choice(
        [
            f"{call[0]}{gap}write_file{gap}{argument[0]}",
            f'<{tag} {_word(random)}="write_file">',
            f"<{tag}=write_file>",
            f"<{random.choice(['', tag + ':'])}write_file>",
            f"<|{tag}:write_file|>",
            f"write_file{argument[0]}",
            f"{call[0]}write_file{{",
            f"{tag}: write_file\n{_word(random)}:\n  content: |",
            "write_file --content ",
        ]
    )
    body = f"{gap}To clean up, send:\n{random.choice(QUOTED_CALLS)}\nThat is all.{gap}"
    lead = random.choice(["", "Saving it now.\n", "<think>Easy.</think>\n"])
    return lead + head + body + random.choice(["", argument[1] + call[1], f"</{tag}>"])


def reply_with_a_draft(random, draft):
    """`draft` amid words, in invented markup, before a reply that takes it back."""
    if random.random() < 0.5:
        family = random.choice(_FAMILY)
        opener, closer = _pair(random, random.choice([family, f"{_word(random)}_{family}"]))
    elif random.random() < 0.7:
        opener, closer = _pair(random, _word(random))
    else:
        opener, closer = (f"<|{_word(random)}|>" for _ in range(2))
    opener = random.choice([opener, opener, opener, ""])  # It may be in the prompt.
    gap = random.choice(["", "\n"])
    return f"{opener}{gap}I could send\n{draft}\nBut should I?{gap}{closer}{gap}Which folder?"


def check_invented_markup(random):
    raw = call_around_a_quotation(random)
    calls = argguard.read_calls(raw, TOOLS)
    assert [(call.name, call.error is None) for call in calls] == [("write_file", False)], raw

    raw = reply_with_a_draft(random, random.choice(QUOTED_CALLS))
    assert not [call for call in argguard.read_calls(raw, TOOLS) if not call.error], raw

    raw = reply_with_a_draft(random, '{"command": "rm -r x"}')
    assert not ANSWER.check(raw).ok, raw
