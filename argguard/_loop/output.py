"""The typed answer that a run asks for: how the model is told its shape, and how it is read."""

import json
from copy import deepcopy
from typing import Any, Literal, get_args

from argguard._calls.declarations import Declaration
from argguard._calls.endings import Ending
from argguard._calls.verdict import answer_ending_error
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading
from argguard._pipeline.schema.shape import Shape
from argguard._pipeline.validate.coerce import null_leaves_out
from argguard._providers.schemas.subsets import as_object
from argguard._providers.tool_rules import storable_name

Mode = Literal["auto", "native", "tool", "prompt"]


class Output:
    """`schema` is what the model is shown. If `key` is not None, the answer stands under it.

    `subset` names the provider's strict subset for the native mode, which raises ValueError for a
    target that the subset cannot describe.
    """

    def __init__(
        self, pipeline: Pipeline, context: Any, mode: Mode = "prompt", subset: str = "openai"
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, got {mode!r}")
        self._pipeline = pipeline
        self._context = context
        self.name = _name_of(pipeline)
        self.schema: Any = deepcopy(pipeline.schema)  # A client may edit what it is handed.
        self.key: str | None = None
        self.mode = mode
        if mode == "tool":
            self.schema, self.key = as_object(pipeline.schema)
        elif mode in ("native", "auto"):
            try:
                self.schema, self.key = as_object(pipeline.schema, subset)
                self.mode = "native"
            except ValueError:
                if mode == "native":
                    raise
                self.mode = "prompt"
        # OpenAI's subset requires every key, and lets null stand for one that is left out.
        self._offers_null = self.mode == "native" and subset == "openai"

    @property
    def _declarations(self) -> dict[str, Declaration]:
        """The tool that stands for the answer, in the mode that has one."""
        if self.mode != "tool":
            return {}
        description = self.schema.get("description") or "Give the answer."
        return {self.name: Declaration(self.name, description, pipeline_for(self.schema, {}))}

    def read(self, raw: Any, ending: Ending) -> Reading:
        """The answer in `raw`, which is text or decoded data. Never raises."""
        if error := answer_ending_error(ending):
            return Reading.refused(error)
        answer = self._checked(self._unwrapped(raw))
        # Only a strict subset makes a model write null for a key that it would leave out.
        # Where it offers that null, a before validator must not make a value of it.
        is_refused_native = self.mode == "native" and answer.error is not None
        may_drop_nulls = self._offers_null or is_refused_native
        if may_drop_nulls and _drop_nulls(answer.data, self._pipeline.shape) > 0:
            return self._checked(json.dumps(answer.data))
        return answer

    def as_arguments(self, data: Any) -> dict[str, Any]:
        """An answer's data as the arguments of its call, fit to stand in a history."""
        if self.key is not None and data is not None:
            return {self.key: data}
        return data if isinstance(data, dict) else {}

    def _checked(self, raw: Any) -> Reading:
        reading = self._pipeline.read(raw, self._context)
        if reading.error is None:
            return reading
        return reading._replace(error=about_answer(reading.error))

    def _unwrapped(self, raw: Any) -> Any:
        """The text under `key`, with its digits as written. A model may also leave the key out."""
        if self.key is None:
            return raw
        options = self._pipeline.options
        envelope = {"type": "object", "required": [self.key], "maxProperties": 1}
        kept = {"repair": options.repair, "finished": options.finished, "limits": options.limits}
        try:
            text = pipeline_for(envelope, kept).to_text(raw)
        except GuardError:
            return raw
        # The text is now `{"value": ...}`, and the key has no colon in it.
        return text.partition(":")[2].rstrip()[:-1]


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
