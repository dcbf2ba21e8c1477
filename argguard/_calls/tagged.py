"""Dialects that give each argument its own tag. They only resemble XML: nothing is escaped."""

import re
from dataclasses import dataclass, replace

from argguard._calls.headed import NAME
from argguard._calls.source import Read, Source
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.syntax.found import Found, scan_at
from argguard._pipeline.syntax.reader import spell
from argguard._pipeline.syntax.refusals import Refusal
from argguard._pipeline.syntax.scan import skip_blank
from argguard._pipeline.values import TYPE_NAMES


@dataclass(frozen=True)
class Tagged:
    marker: str  # What announces such a call. `header` is matched where it begins.
    header: str
    parameter: (
        str  # With the groups `key` and, if the dialect says which values are text, `string`.
    )
    parameter_closer: str
    closer: str
    on_own_lines: bool = False  # One newline at each end of a value is layout.

    def read(self, source: Source, start: int) -> Read | None:
        text = source.text
        header = re.compile(self.header).match(text, start)
        if header is None:
            return None
        name = header["name"]
        try:
            spans, end = self._parameters(text, header.end())
        except Refusal as refusal:
            return Read([source.refused(name, refusal)], None, refusal)
        repairs: dict[str, int] = {}
        try:
            members = [self._member(source, name, *span, repairs) for span in spans]
        except Refusal as refusal:
            return Read([source.refused(name, refusal)], end)
        return Read([source.call(name, "{" + ", ".join(members) + "}", repairs)], end)

    def _parameters(self, text: str, offset: int) -> tuple[list[tuple[re.Match[str], int]], int]:
        """Each parameter's tag with the end of its value, and the end of the call."""
        opener, parameter_closer = re.compile(self.parameter), re.compile(self.parameter_closer)
        closer = re.compile(rf"\s*+{self.closer}")
        spans = []
        while not (closed := closer.match(text, offset)):
            offset = skip_blank(text, offset)
            if (tag := opener.match(text, offset)) is None:
                raise Refusal("unclear_tag" if closer.search(text, offset) else "cut_off", offset)
            if (value_end := parameter_closer.search(text, tag.end())) is None:
                raise Refusal("open_string", tag.end(), (tag["key"],))
            if opener.search(text, tag.end(), value_end.start()):  # Its own closer went missing.
                raise Refusal("unclear_tag", tag.end(), (tag["key"],))
            spans.append((tag, value_end.start()))
            offset = value_end.end()
        return spans, closed.end()

    def _member(
        self, source: Source, name: str, tag: re.Match[str], end: int, repairs: dict[str, int]
    ) -> str:
        key, start = tag["key"], tag.end()
        raw = source.text[start:end]
        if self.on_own_lines:
            newline = "\r\n" if raw.startswith("\r\n") else "\n"
            raw = raw.removeprefix(newline).removesuffix(newline)
        shape = source.shape(name).child(key)
        declared = tag.groupdict().get("string")
        may_be_text = not declared and shape.takes_text(raw)
        is_text = declared == "true" or (not declared and shape.types == {"string"})
        found = None if is_text else _as_json(source, name, raw, shape)
        if found is None and declared == "false":
            raise Refusal("expected_value", start, (key,))
        if found and may_be_text and TYPE_NAMES[type(found.data)] in shape.types - {"string"}:
            raise Refusal("unclear_type", start, (key,))
        if found is None or may_be_text:
            return f"{spell(key)}: {spell(raw)}"
        for kind, offset in found.repairs.items():
            if kind != "python_literal":  # The dialect's own spelling.
                repairs.setdefault(kind, start + offset)
        return f"{spell(key)}: {found.encoded.decode()}"


def _as_json(source: Source, name: str, raw: str, shape: Shape) -> Found | None:
    try:
        found = scan_at(
            raw, skip_blank(raw, 0), shape, replace(source.options(name), finished=False)
        )
    except Refusal:
        return None
    return found if skip_blank(raw, found.end) == len(raw) else None


_DSML = "｜DSML｜ ?"

DIALECTS = {
    "qwen3_coder": Tagged(
        "<function=",
        rf"<function={NAME}>",
        r"<parameter=(?P<key>[^<>\n]{1,200})>",
        "</parameter>",
        "</function>",
        on_own_lines=True,
    ),
    "glm": Tagged(
        "<tool_call>",
        rf"<tool_call>\s*+{NAME}(?=\s*+(?:<arg_key>|</tool_call>))",
        r"<arg_key>(?P<key>[^<>\n]{1,200})</arg_key>\s*+<arg_value>",
        "</arg_value>",
        "</tool_call>",
    ),
    "invoke_xml": Tagged(
        "<invoke name=",
        rf"""<invoke name=["']?{NAME}["']?>""",
        r"""<parameter name=["']?(?P<key>[^<>"'\n]{1,200})["']?>""",
        "</parameter>",
        "</invoke>",
    ),
    "deepseek_dsml": Tagged(
        f"<{_DSML}invoke",
        rf'<{_DSML}invoke name="{NAME}">',
        rf'<{_DSML}parameter name="(?P<key>[^<>"\n]{{1,200}})" string="(?P<string>true|false)">',
        f"</{_DSML}parameter>",
        f"</{_DSML}invoke>",
    ),
}
