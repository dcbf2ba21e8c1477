"""A damaged reply: the value as text, and what a model puts around it or leaves off.

`recoverable` follows the rules in the manual and never asks the parser. Some texts are never made,
since no reader could know better: valid JSON for another value, unescaped maths whose `\\n` is no
line break, and a broken top-level string that holds a bracket, which is just as well an object or
array in quotes.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from argguard._pipeline.values import same
from argguard.testing._damage.writer import Damage, Writer, another
from argguard.testing._values.choices import Choose, DeadEnd, pick, retrying
from argguard.testing._values.generator import GeneratedValue, Generator

FAULTS = (
    *("fence", "prose", "reasoning", "special_token", "single_quotes", "trailing_comma"),
    *("truncated", "bare_key", "python_literal", "comment", "missing_comma", "control_character"),
    *("inner_quote", "invalid_escape", "curly_quotes", "wide_punctuation", "equals_sign"),
    *("bare_enum", "number_format", "escaped_whitespace", "invisible_character", "repeated_key"),
    *("double_encoded", "doubled_braces", "extra_closer", "missing_closer", "empty_value"),
    *("repeated_value", "conflicting_key", "competing_values", "placeholder", "digit_groups"),
    *("expression", "doubled_comma", "latex", "lost_quote", "comma_in_quote", "restated_key"),
    *("possible_draft", "missing_colon", "missing_quote", "swapped_closers", "braced_items"),
    *("markdown_escape", "comment_for_items", "pasted_code"),
)
_FENCES = (("```json\n", "\n```"), ("```\n", "\n```"), ("~~~json\n", "\n~~~"), ("```json ", " ```"))
_TAGS = (("<tool_call>", "</tool_call>"), ("<arguments>\n", "\n</arguments>"), ("", "<|im_end|>"))
_PROSE = (
    ("Here it is: ", ""),
    ("Sure! I'll call the tool.\n\n", "\n\nLet me know if that's all."),
    ("", "\nThat should do it."),
    ("For x in [0, 1) we get \\[ \\frac{a}{b} \\] and so:\n", ""),
)
_THOUGHTS = (
    "<think>Maybe {}? No.</think>",
    "<think>\nFirst try: {}\n</think>\n\n",
    "{}, hm.</think>\n",
)
# A string with bare quotes ends where a comma and a key, or a closer, follow in plain JSON.
_HIDE_A_STRINGS_END = frozenset(
    {"missing_comma", "comment", "bare_key", "equals_sign", "wide_punctuation", "missing_closer"}
    | {"escaped_whitespace", "invisible_character", "repeated_key", "curly_quotes", "doubled_comma"}
)
# The manual undoes these only where the punctuation around them is plain JSON.
_NEED_PLAIN_JSON = frozenset({"missing_colon", "missing_quote", "swapped_closers", "braced_items"})


@dataclass(frozen=True, slots=True)
class Sample:
    """`raw` is what a model wrote for `value`. A parser may return `value` or refuse, nothing else.

    `recoverable` says that argguard, with default options, promises to return it.
    """

    raw: str
    value: Any
    faults: tuple[str, ...]
    recoverable: bool


def damaged(generator: Generator, faults: Sequence[str], choose: Choose) -> Sample:
    """A sample with one to three of `faults`."""
    chosen = [pick(choose, faults) for _ in range(pick(choose, (1, 1, 2, 3)))]
    return with_faults(generator, chosen, 1, choose)


def with_faults(generator: Generator, faults: Sequence[str], least: int, choose: Choose) -> Sample:
    """A sample in which at least so many of `faults` found a place."""
    made = generator.valid(choose)
    reply = _DamagedText(generator, made, faults, choose)
    shown = tuple(fault for fault in FAULTS if fault in reply.shown)
    if len(shown) < least:
        raise DeadEnd
    return Sample(reply.raw, made.value, shown, reply.promised)


class _DamagedText(Damage):
    def __init__(
        self, generator: Generator, made: GeneratedValue, faults: Sequence[str], choose: Choose
    ) -> None:
        super().__init__(faults)
        self._generator, self._made, self._choose = generator, made, choose
        writer = Writer(made, faults, choose)
        self._body = writer.write(made.value)
        self._before = self._after = ""
        self.shown, self.promised = writer.shown, writer.promised
        in_tokens = set(writer.shown)
        self._is_container = isinstance(made.value, dict | list)
        self._check_visible()
        self._damage_ends()
        self._add_other_values()
        self._wrap()
        self._cut()
        is_broken = bool(in_tokens) or "truncated" in self.shown
        if is_broken and isinstance(made.value, str) and not {"{", "["}.isdisjoint(made.value):
            raise DeadEnd
        self.raw = self._before + self._body + self._after
        if self.shown and not self._is_container:
            self.promised = False  # The manual speaks of finding objects and arrays.
        if "inner_quote" in self.shown and self.shown & _HIDE_A_STRINGS_END:
            self.promised = False
        in_punctuation = in_tokens | (self.shown & {"doubled_braces", "missing_closer"})
        if in_punctuation & _NEED_PLAIN_JSON and len(in_punctuation) > 1:
            self.promised = False
        if self.shown >= {"extra_closer", "reasoning", "prose"}:
            self.promised = False  # It may close a draft whose string holds the reasoning's end.
        if "prose" in self.shown and _is_blank_form(made.value):
            self.promised = False  # Amid words, it is the form that a prompt showed.
        if "markdown_escape" in in_tokens and not writer.has_markdown_key:
            self.promised = False  # Only a key can show that the backslashes are Markdown's.

    def _check_visible(self) -> None:
        try:
            read = json.loads(self._body, strict=False)
        except ValueError:
            return
        if not same(read, self._made.value) and "conflicting_key" not in self.shown:
            raise DeadEnd

    def _damage_ends(self) -> None:
        value, body = self._made.value, self._body
        if not self._is_container:
            return
        if "string" not in self._generator.pipeline.shape.types and self._shows("double_encoded"):
            self._body = json.dumps(body, ensure_ascii=False)
            self.promised &= not self.shown - {"double_encoded"} and len(set(self._faults)) == 1
        elif isinstance(value, dict) and value and self._shows("doubled_braces"):
            self._body = "{" + body + "}"
        elif self._shows("extra_closer"):
            self._after = body[-1]
        elif value and self._shows("missing_closer"):
            self._body = body[:-1].rstrip(" \n")
            last = next(reversed(value.values() if isinstance(value, dict) else value))
            # After an inner container, either closer may be the lost one.
            self.promised &= (
                not isinstance(last, dict | list) and "trailing_comma" not in self.shown
            )

    def _add_other_values(self) -> None:
        if not _is_an_answer(self._made) or self.shown & {"missing_closer", "double_encoded"}:
            return
        if self._shows("repeated_value"):
            self._before = self._body + pick(self._choose, ("", "\n"))
        elif self._shows("empty_value"):
            self._before = "{}"
        elif "competing_values" in self._faults:
            other = self._draft()
            self._shows("competing_values", promised=False)
            if self._choose(2):
                self._after += f"\nOr, failing that: {other}"
            else:
                self._before = f"{other}\nSorry, I meant: "
        elif "restated_key" in self._faults and (member := _scalar_member(self._made)):
            self._shows("restated_key", promised=False)
            self._after += f"\nOr rather, {member}."
        elif self._shows("possible_draft", promised=False):
            tag = pick(self._choose, ("plan", "notes", "idea"))
            self._before = f"<{tag}>I could send "
            self._after += f" perhaps.</{tag}> Which one do you mean?"

    def _draft(self) -> str:
        return json.dumps(
            retrying(self._choose, partial(_other_answer, self._generator, self._made), 3)
        )

    def _wrap(self) -> None:
        # Outside a fence, `{}` is ignored, `[1]` is a citation, and foreign keys are a quotation.
        stands_out = _is_an_answer(self._made)
        is_enclosed = False
        if self._shows("fence"):
            is_enclosed = self._surround(pick(self._choose, _FENCES))
        if self._shows("special_token", promised=stands_out):
            is_enclosed |= self._surround(pick(self._choose, _TAGS))
        if self._is_container and self._shows("prose", promised=stands_out):
            self._surround(pick(self._choose, _PROSE))
        if self._shows("reasoning", promised=stands_out):
            draft = self._draft() if stands_out and self._choose(2) else "another tool"
            if "think>" in draft:  # It would end the block, for any reader.
                raise DeadEnd
            self._surround((pick(self._choose, _THOUGHTS).format(draft), ""))
        if "missing_closer" in self.shown:
            self.promised &= is_enclosed  # Without that evidence, it is cut-off text.

    def _surround(self, pair: tuple[str, str]) -> bool:
        self._before, self._after = pair[0] + self._before, self._after + pair[1]
        return all(pair)

    def _cut(self) -> None:
        # What is left of a bare number or literal may be whole.
        can_cut = self._is_container or isinstance(self._made.value, str)
        if can_cut and len(self._body) > 1 and self._shows("truncated", promised=False):
            self._body, self._after = self._body[: 1 + self._choose(len(self._body) - 1)], ""
            self._check_visible()  # A cut may fall just after an inner quote.


def _is_an_answer(made: GeneratedValue) -> bool:
    declared = made.nodes[()].get("properties", {})
    return isinstance(made.value, dict) and not declared.keys().isdisjoint(made.value)


def _is_blank_form(value: Any) -> bool:
    return isinstance(value, dict) and all(member == "..." for member in value.values())


def _other_answer(generator: Generator, made: GeneratedValue, choose: Choose) -> Any:
    other = generator.valid(choose)
    if not _is_an_answer(other) or same(other.value, made.value):
        raise DeadEnd
    return other.value


def _scalar_member(made: GeneratedValue) -> str:
    """A declared key of the answer with another value, as JSON: `"days": 0`."""
    for key, value in made.value.items():
        if key in made.nodes[()]["properties"] and not isinstance(value, dict | list):
            return json.dumps({key: another(value)}, ensure_ascii=False)[1:-1]
    return ""
