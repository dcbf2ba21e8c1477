"""Reading a typed answer as the framework that asked for it would."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors.wording import show
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Reading
from argguard._proxy.schemas import with_local_times

_ANY_CONTAINER = {"type": ["object", "array"]}

_log = logging.getLogger("argguard")


class AnswerReading(NamedTuple):
    pipeline: Pipeline
    reading: Reading


def read_answer(raw: Any, schema: Any, model: Any, given: Mapping[str, Any]) -> AnswerReading:
    """By the schema, and then by the `model` behind it wherever the two may differ.

    As frameworks do, it takes "5" for 5 and allows keys that the schema does not list. Whatever
    the `given` options say, it never completes cut-off text.
    """
    options = {"coerce": True, **given, "finished": False}
    if options.get("repair") == "salvage":
        options["repair"] = "safe"
    by_schema = _by_schema(raw, schema, options)
    if model is None:
        return by_schema
    if by_schema.reading.error is None:
        # The framework drops a key that the schema does not list, but not one that names a
        # hidden field. So every such key is dropped here, unless a validator reads it.
        options["extra"] = "ignore"
        trimmed = _by_schema(raw, schema, options)
        if trimmed.reading.error is None and trimmed.reading.data == by_schema.reading.data:
            return by_schema
        return _by_model(raw, model, options) or trimmed
    if by_schema.reading.error.code == "invalid":
        return _by_model(raw, model, options) or by_schema
    return by_schema


def _by_schema(raw: Any, schema: Any, given: Mapping[str, Any]) -> AnswerReading:
    options = dict(given)
    if schema is None:  # JSON mode names no schema, though the options may.
        schema = options.pop("schema", None)
    if schema is None:  # Nothing says what type a value should have, so 42 is not `[42]`.
        schema, options["coerce"] = _ANY_CONTAINER, False
    try:
        schema = schema() if callable(schema) else schema
        schema = with_local_times(schema) if options.get("formats", True) else schema
        pipeline = pipeline_for(schema, options)
    except Exception as error:  # Making a schema runs a framework's code.
        reason = show(str(error), 300)
        _log.error("an answer's schema does not compile, so only its JSON is checked: %s", reason)
        pipeline = pipeline_for(None, options)
    return AnswerReading(pipeline, pipeline.read(raw))


def _by_model(raw: Any, model: Any, options: Mapping[str, Any]) -> AnswerReading | None:
    """None unless it is a pydantic model that takes the answer."""
    if not hasattr(model, "model_validate"):
        return None
    try:
        pipeline = pipeline_for(model, options)
    except Exception:  # Making a schema runs a framework's code.
        return None
    reading = pipeline.read(raw)
    return AnswerReading(pipeline, reading) if reading.error is None else None
