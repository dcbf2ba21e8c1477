"""The typed answer that a run asks for: how the model is told its shape, and how it is read."""

import json
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from argguard._calls.declarations import Declaration
from argguard._calls.endings import Ending
from argguard._calls.names import declared_name
from argguard._calls.verdict import answer_ending_error
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.errors.wording import folded
from argguard._pipeline.items import ItemStream
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.validate.coerce import null_leaves_out
from argguard._providers.schemas.subsets import (
    WRAPPER_KEY,
    ObjectSchema,
    as_list,
    as_object,
    only_structure,
)
from argguard._providers.tool_rules import storable_name

Mode = Literal["auto", "native", "tool", "prompt"]


# A list is asked for under the first of these keys that its items do not have themselves.
_LIST_KEYS = (WRAPPER_KEY, "items", "list_of_items")


class Host(NamedTuple):
    """Who serves the model. `subset` names the strict subset of its API."""

    subset: str
    is_own: bool  # The API's maker, which shows the model the schema of an answer format.


_OPENAI = Host("openai", is_own=True)


class Output:
    """`schema` is sent as the answer format or the tool, and `shown_schema` is for a prompt.

    If `key` is not None, the answer stands under it. With `is_list`, `pipeline` is one item's.
    The native mode raises ValueError for a target that the host's subset cannot describe.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        context: Any,
        mode: Mode = "prompt",
        host: Host = _OPENAI,
        *,
        is_list: bool = False,
        takes_any_call: bool = False,
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, got {mode!r}")
        self.pipeline = pipeline
        self._context = context
        self._host = host
        self.name = _name_of(pipeline)
        self.mode = mode
        self._takes_any_call = takes_any_call
        self.key: str | None = None
        self.schema: Any = None
        self.shown_schema: Any = None
        if mode != "prompt":
            self._fit_to_request(is_list)
        if self.mode == "prompt":
            self.shown_schema = self._whole_schema(is_list)

    def _whole_schema(self, is_list: bool) -> Any:
        return as_list(self.pipeline.schema) if is_list else self.pipeline.schema

    def _fit_to_request(self, is_list: bool) -> None:
        whole, host = self._whole_schema(is_list), self._host
        key = self._list_keys[0] if is_list else WRAPPER_KEY
        whole_object = as_object(whole, key=key)
        if self.mode == "tool":
            self.schema, self.key = whole_object if host.is_own else _for_a_grammar(whole, key)
        else:
            try:
                strict, self.key = as_object(whole, host.subset, key)
            except ValueError:
                if self.mode == "native":
                    raise
                self.mode = "prompt"
                return
            self.mode = "native"
            self.schema = strict if host.is_own else only_structure(strict)
        self.shown_schema = whole if self.key is None else whole_object.schema

    @property
    def is_in_prompt(self) -> bool:
        """Whether the model sees the schema only if the prompt holds it."""
        return self.mode == "prompt" or (self.mode == "native" and not self._host.is_own)

    @property
    def _list_keys(self) -> list[str]:
        taken = self.pipeline.shape.folded_keys
        return [key for key in _LIST_KEYS if folded(key) not in taken] or [WRAPPER_KEY]

    @property
    def _declarations(self) -> dict[str, Declaration]:
        """The tool that stands for the answer, in the mode that has one."""
        if self.mode != "tool":
            return {}
        description = self.schema.get("description") or "Give the answer."
        return {self.name: Declaration(self.name, description, pipeline_for(self.schema, {}))}

    def is_answered_by(self, tool: str) -> bool:
        """Whether a call to this tool is the answer. Without a request of ours, any call is."""
        if self._takes_any_call:
            return True
        return declared_name(tool, self._declarations) in self._declarations

    def read(self, raw: Any, ending: Ending) -> Reading:
        """The answer in `raw`, which is text or decoded data. Never raises."""
        if error := answer_ending_error(ending):
            return Reading.refused(error)
        return self._without_offered_nulls(self._checked(self._unwrapped(raw)))

    def item_stream(self) -> ItemStream:
        """A reader for one reply that holds a list."""
        return ItemStream(
            self.pipeline, self._context, self._list_keys, self._without_offered_nulls
        )

    def _without_offered_nulls(self, answer: Reading) -> Reading:
        """A strict subset makes a model write null for a key that it would leave out."""
        if self.mode != "native":
            return answer
        # OpenAI's offers that null for every such key, so a validator must not make a value of it.
        may_drop_nulls = self._host.subset == "openai" or answer.error is not None
        if may_drop_nulls and _drop_nulls(answer.data, self.pipeline.shape) > 0:
            return replace(self._checked(json.dumps(answer.data)), repairs=answer.repairs)
        return answer

    def as_arguments(self, data: Any) -> dict[str, Any]:
        """An answer's data as the arguments of its call, fit to stand in a history."""
        if self.key is not None and data is not None:
            return {self.key: data}
        return data if isinstance(data, dict) else {}

    def _checked(self, raw: Any) -> Reading:
        reading = self.pipeline.read(raw, self._context)
        if reading.error is None:
            return reading
        return replace(reading, error=about_answer(reading.error))

    def _unwrapped(self, raw: Any) -> Any:
        """The text under `key`, with its digits as written. A model may also leave the key out."""
        if self.key is None:
            return raw
        options = self.pipeline.options
        envelope = {"type": "object", "required": [self.key], "maxProperties": 1}
        kept = {"repair": options.repair, "finished": options.finished, "limits": options.limits}
        try:
            text = pipeline_for(envelope, kept).to_text(raw)
        except GuardError:
            return raw
        # The text is now `{"value": ...}`, and the key has no colon in it.
        return text.partition(":")[2].rstrip()[:-1]


def _for_a_grammar(schema: Any, key: str) -> ObjectSchema:
    """A local server makes a grammar of a tool too, so its constraints go into descriptions."""
    try:
        return as_object(schema, "ollama", key)
    except ValueError:
        return as_object(schema, key=key)


def _name_of(pipeline: Pipeline) -> str:
    """A name that every API allows for a tool or an answer format, as in `Page_Person_`."""
    if isinstance(pipeline.target, type):
        title = pipeline.target.__name__
    elif isinstance(pipeline.schema, dict) and pipeline.schema.get("title"):
        title = pipeline.schema["title"]
    else:
        return "Answer"
    name = storable_name(title)
    return name if name[0].isalpha() else "_" + name[1:]


def _drop_nulls(data: Any, shape: Shape) -> int:
    """Make this one of the coercions, without the others. Returns how many nulls it dropped."""
    if isinstance(data, list):
        return sum(_drop_nulls(item, shape.child(index)) for index, item in enumerate(data))
    if not isinstance(data, dict):
        return 0
    shape = shape.meant_by(data)
    left_out = [key for key, value in data.items() if value is None and null_leaves_out(key, shape)]
    for key in left_out:
        del data[key]
    return len(left_out) + sum(_drop_nulls(value, shape.child(key)) for key, value in data.items())
