"""The typed answer that a run asks for: how the model is told its shape, and how it is read."""

import json
import re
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

Mode = Literal["auto", "native", "tool", "prompt"]

# What every API allows in the name of a tool or an answer format, as in `Page_Person_`.
_UNFIT_FOR_A_NAME = re.compile(r"\A[^A-Za-z_]|[^A-Za-z0-9_-]")


class Output:
    """`schema` is what the model is shown. If `key` is not None, the answer stands under it.

    `api` chooses the strict subset for the native mode, which raises ValueError for a target that
    the subset cannot describe.
    """

    def __init__(
        self, pipeline: Pipeline, context: Any, mode: Mode = "prompt", api: str = "openai"
    ) -> None:
        if mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}, got {mode!r}")
        self._pipeline, self._context = pipeline, context
        self.name = _name_of(pipeline)
        self.schema: Any = deepcopy(pipeline.schema)  # A client may edit what it is handed.
        self.key: str | None = None
        self.mode = mode
        self._offers_null = False  # Whether the schema lets null stand for a key that is left out.
        if mode == "tool":
            self.schema, self.key = as_object(pipeline.schema)
        elif mode != "prompt":
            provider = "openai" if api == "responses" else api
            try:
                self.schema, self.key = as_object(pipeline.schema, provider)
                self.mode, self._offers_null = "native", provider == "openai"
            except ValueError:
                if mode == "native":
                    raise
                self.mode = "prompt"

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
        data, value, repairs, error = self._pipeline.read(self._unwrapped(raw), self._context)
        # Only a strict subset makes a model write null for a key that it would leave out.
        # Where it offers that null, a before validator must not make a value of it.
        may_drop = self._offers_null or (error and self.mode == "native")
        if may_drop and _drop_nulls(data, self._pipeline.shape):
            data, value, _, error = self._pipeline.read(json.dumps(data), self._context)
        return Reading(data, value, repairs, error and about_answer(error))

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
        return text.partition(":")[2].rstrip()[:-1]


def _name_of(pipeline: Pipeline) -> str:
    title = pipeline.schema.get("title") if isinstance(pipeline.schema, dict) else None
    name = pipeline.target.__name__ if isinstance(pipeline.target, type) else title
    return _UNFIT_FOR_A_NAME.sub("_", name[:64]) if name else "Answer"


def _drop_nulls(data: Any, shape: Shape) -> bool:
    """Make this one of the coercions, without the others. Says whether there was such a null."""
    if isinstance(data, list):
        return sum(_drop_nulls(item, shape.child(i)) for i, item in enumerate(data)) > 0
    if not isinstance(data, dict):
        return False
    shape = shape.meant_by(data)
    left_out = [key for key, value in data.items() if value is None and null_leaves_out(key, shape)]
    for key in left_out:
        del data[key]
    return len(left_out) + sum(_drop_nulls(v, shape.child(k)) for k, v in data.items()) > 0
