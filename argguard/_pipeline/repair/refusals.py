"""Every reason to refuse a text, and what each tells the model. None quotes the text."""

from argguard._pipeline.errors import GuardError, Problem, unreadable
from argguard._pipeline.errors.wording import pointer
from argguard._pipeline.values import Path

# The rule's name, which is the problem's code: the error's code, and the advice.
RULES = {
    "no_json": ("no_json", "expected a JSON value here, outside any reasoning"),
    "cut_off": ("truncated", "the text ends before the value is closed"),
    "open_string": ("truncated", "this string is never closed"),
    "curly_end": ("syntax", 'close this string with a straight quote ("), not a curly one'),
    "expected_value": ("syntax", "expected a value: a string, number, object, array or constant"),
    "expected_key": ("syntax", "expected a key in double quotes"),
    "expected_colon": ("syntax", "expected a colon after the key"),
    "expected_comma": ("syntax", "expected a comma, or the bracket that closes this container"),
    "bare_word": ("syntax", "put text in double quotes, and values in place of variables or calls"),
    "broken_outer": ("syntax", "the brackets around this do not match; send one whole value"),
    "bad_escape": ("syntax", r"write \u with four hex digits, or \\ for a backslash"),
    "bad_encoding": ("syntax", "the text is not valid UTF-8"),
    "not_strict": ("syntax", "only strict JSON is accepted, with nothing around it"),
    "lone_surrogate": ("syntax", "half of a surrogate pair is no character; send both halves"),
    "placeholder": ("ambiguous", "this stands for something left out; write every value in full"),
    "expression": ("ambiguous", "this is an expression; work it out and send the result"),
    "leading_zero": ("ambiguous", "write a number without leading zeros, or a code as a string"),
    "digit_groups": ("ambiguous", "write a number with no separators and a point for decimals"),
    "number_suffix": ("ambiguous", "write a plain decimal number with no unit, or a quoted string"),
    "repeated_key": ("ambiguous", "this key appears twice with different values; send it once"),
    "competing_values": ("ambiguous", "a second, different value starts here; send exactly one"),
    "possible_draft": ("ambiguous", "this may be a draft; send it alone, with no words around it"),
    "value_in_passing": (
        "ambiguous",
        "this stands in a sentence, a program or an example; send only what you mean, alone",
    ),
    "retracted": ("ambiguous", "later words take this back; send only what you mean, alone"),
    "unclear_quote": ("ambiguous", r"unclear where this string ends; write inner quotes as \""),
    "unclear_backslash": ("ambiguous", r"unclear which backslashes are literal; write those as \\"),
    "unclear_comment": ("ambiguous", "this comment may hide part of the value; send no comments"),
    "unclear_closer": ("ambiguous", "a closing brace is missing, either before this key or later"),
    "not_a_call": (
        "syntax",
        "this looks like a call in an unknown format; to run it, send it in the usual format, "
        "and if it is no call, answer without it",
    ),
    "not_a_literal": ("syntax", "arguments must be literal values, not variables or expressions"),
    "unnamed_argument": ("syntax", "give every argument by name, as name=value"),
    "unclear_tag": ("ambiguous", "the tags around this value do not match; send the call as JSON"),
    "unclear_type": ("ambiguous", "this could be text or another type; send the call as JSON"),
    "stray_key": ("ambiguous", "the call has a key outside its arguments; move it in or drop it"),
    "alternative_calls": ("ambiguous", "calls are offered as alternatives; send only those to run"),
    "call_in_passing": (
        "ambiguous",
        "this call stands amid words or in code, so it may be only shown; to run it, send it "
        "alone with no fence, and if it is not meant to run, answer without it",
    ),
    "call_in_reasoning": (
        "ambiguous",
        "this call is inside reasoning; to run it, end the reasoning and then send it, and if it "
        "is not meant to run, give your answer",
    ),
    "not_finite": ("invalid", "must be a finite number; JSON has no NaN or Infinity"),
    "long_number": ("limit", "a number may have at most 4,300 digits"),
    "too_many_values": ("limit", "the text holds too many values or drafts; send exactly one"),
    "deep_nesting": ("limit", "the value is nested too deeply; flatten it"),
}
_STRING_RULES = (
    "open_string",
    "curly_end",
    "unclear_quote",
    "unclear_backslash",
    "expression",
    "bad_escape",
)


class Refusal(Exception):
    """A rule met at an offset. Cheap to raise: lines are counted only if it is reported."""

    def __init__(self, rule: str, offset: int, path: Path = ()) -> None:
        self.rule = rule
        self.offset = offset
        self.path = path

    @property
    def code(self) -> str:
        """The code of the error that reports it."""
        return RULES[self.rule][0]

    @property
    def is_in_string(self) -> bool:
        """Whether what follows the offset may be the inside of a string."""
        return self.rule in _STRING_RULES

    def to_error(self, text: str, line: int | None = None) -> GuardError:
        """A caller with many refusals in one text passes `line`, to save counting it each time."""
        code, advice = RULES[self.rule]
        line = line or text.count("\n", 0, self.offset) + 1
        column = self.offset - text.rfind("\n", 0, self.offset)
        problem = Problem(pointer(self.path), self.rule, advice, line, column)
        return unreadable(code, problem)
