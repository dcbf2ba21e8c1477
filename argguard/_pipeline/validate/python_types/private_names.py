"""The private names of pydantic that we rely on, and that could move without an error.

If one is gone, importing this module fails, so a check is never skipped in silence.
`tests/test_private_names.py` holds the others, and what each of them does.
"""

from typing import Any

import pydantic
from pydantic import TypeAdapter, types
from pydantic.json_schema import GenerateJsonSchema


def _required(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise ImportError(f"argguard cannot use pydantic {pydantic.VERSION}, which lacks {name}")
    return getattr(owner, name)


# We override this method, so pydantic would simply stop calling ours.
_required(GenerateJsonSchema, "_named_required_fields_schema")

# Only this function in a core schema shows that it stands for a `Secret[...]`.
SERIALIZE_SECRET = _required(types, "_serialize_secret")


def config_of(adapter: TypeAdapter[Any]) -> Any:
    """The adapter's own configuration, which is not part of its core schema. It may be None."""
    return adapter._config
