"""Independent readings of a text, by the standard library."""

import ast
import json
import warnings

NOTHING = object()


def _unique(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("repeated key")
    return dict(pairs)


def _kept_float(literal):
    if float(literal) == 0 and literal.lower().partition("e")[0].strip("-0."):
        raise ValueError("underflow")
    return float(literal)


def strict_json(text):
    """What `json` reads, without the extensions that argguard refuses."""
    try:
        value = json.loads(text, object_pairs_hook=_unique, parse_float=_kept_float)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return NOTHING
    return value


def python_literal(text):
    """What Python reads, as JSON data."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return NOTHING
