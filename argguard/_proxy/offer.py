"""What a client's request offers the model: its tools, and the typed answer that it asks for."""

from collections import Counter
from functools import partial
from typing import Any

from argguard._calls.call import Call
from argguard._providers.codec import AnswerFormat, Codec, OfferedTool
from argguard._providers.json_data import Json
from argguard._providers.turn import CallPart, OtherCall
from argguard._proxy.schemas import with_optional_defaults, without_empty_keywords

# A model may call a tool that takes free text as if it were a function of this one argument.
FREEFORM_KEY = "input"
_FREEFORM_SCHEMA = {
    "type": "object",
    "properties": {FREEFORM_KEY: {"type": "string"}},
    "required": [FREEFORM_KEY],
}
# A key is unknown to a tool without a schema, but its client has not forbidden it.
_NO_DECLARED_KEYS = {"type": "object", "properties": {}}


class Offer:
    """A tool in a namespace is listed as `namespace.name`."""

    def __init__(self, codec: Codec, request: Json) -> None:
        self.tools = {_listed_name(t.namespace, t.name): t for t in codec.tools_in(request)}
        self.schemas = {name: _tool_schema(tool) for name, tool in self.tools.items()}
        self.answer = codec.answer_format_in(request)
        self.aliases = self._aliases()

    @property
    def answer_schema(self) -> Any:
        assert self.answer is not None
        return None if self.answer.schema is None else partial(_schema, self.answer)

    def name_of(self, call: CallPart | OtherCall) -> str:
        """The name under which the call's tool is listed, if it is."""
        name = _listed_name(call.namespace, call.name)
        return self.aliases.get(name, name)

    def takes_free_text(self, call: CallPart | OtherCall) -> bool:
        tool = self.tools.get(self.name_of(call))
        return tool is not None and tool.is_freeform

    def first_refused_tool(self, calls: list[Call]) -> str | None:
        """None where no call was refused, or where its name is only the model's text."""
        name = next((call.name for call in calls if call.error), None)
        return name if any(tool.name == name for tool in self.tools.values()) else None

    def _aliases(self) -> dict[str, str]:
        """vLLM shows the model `bank.pay` as `bank__pay`, and other servers as `pay`."""
        grouped = {name: tool for name, tool in self.tools.items() if name != tool.name}
        uses = Counter(tool.name for tool in grouped.values())
        aliases = {}
        for name, tool in grouped.items():
            aliases[f"{tool.namespace}__{tool.name}"] = name
            if uses[tool.name] == 1:
                aliases[tool.name] = name
        return {alias: name for alias, name in aliases.items() if alias not in self.tools}


def _listed_name(namespace: str, name: str) -> str:
    # A tool that is loaded on demand has its own name as its namespace.
    return name if namespace in ("", name) else f"{namespace}.{name}"


def _tool_schema(tool: OfferedTool) -> Any:
    if tool.is_freeform:
        return _FREEFORM_SCHEMA
    if tool.schema is None:
        return _NO_DECLARED_KEYS
    return partial(_schema, tool)  # Of hundreds of tools, only those that are called need it.


def _schema(declared: OfferedTool | AnswerFormat) -> Any:
    schema = without_empty_keywords(declared.schema)
    return with_optional_defaults(schema) if declared.is_strict else schema
