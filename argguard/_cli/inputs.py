"""Loading what a command is pointed at. Every failure is one line and exit code 2."""

import json
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors.wording import clip, printable
from argguard._pipeline.pipeline import Pipeline

_DECLARATION_KEYS = {"parameters", "input_schema", "inputSchema", "function"}


class SetupError(click.ClickException):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(clip(" ".join(message.split()), 500)))


def open_input(path: str) -> BinaryIO:
    """The file at `path`, or standard input for `-`."""
    if path == "-" and sys.stdin is None:
        raise SetupError("cannot read standard input: it is closed")
    try:
        return sys.stdin.buffer if path == "-" else open(path, "rb")
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None


def check_apart(output: str | None, *others: str | None) -> None:
    """Refuse an output path that is also one of the command's other files."""
    if output and os.path.realpath(output) in (os.path.realpath(path) for path in others if path):
        raise SetupError(f"{output} is named twice, and would be overwritten")


def load_json(path: str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not valid JSON: {error}") from None


def load_object(reference: str) -> Any:
    """The object named `pkg.mod:name`. The current folder is searched first."""
    if ":" not in reference:
        raise SetupError(f"{reference!r} must have the form pkg.mod:name")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise SetupError(f"cannot load {reference}: {type(error).__name__}: {error}") from None


def load_schema(path: str) -> dict[str, Any] | bool:
    schema = load_json(path)
    if not isinstance(schema, dict | bool):
        raise SetupError(f"{path} is not a JSON Schema: it must hold an object, true or false")
    keys = schema.keys() if isinstance(schema, dict) else set()
    if keys & _DECLARATION_KEYS and "properties" not in keys:
        raise SetupError(f"{path} declares a tool: give only the schema of its parameters")
    return schema


def compile_target(schema: str | None, model: str | None, options: dict[str, Any]) -> Pipeline:
    """The pipeline for --schema or --model. Given both, the schema is checked as well."""
    options = {**options, "schema": None if schema is None else load_schema(schema)}
    try:
        return pipeline_for(None if model is None else load_object(model), options)
    except (TypeError, ValueError) as error:
        raise SetupError(f"{' and '.join(filter(None, (model, schema)))}: {error}") from None
