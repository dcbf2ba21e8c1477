"""What each provider demands of a declaration. One that breaks a rule fails the whole request."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from argguard._calls.declarations import Declaration
from argguard._pipeline.errors.wording import show
from argguard._providers.json_data import Json
from argguard._providers.schemas.tool_form import with_object_root

# Every provider takes a name of up to 64 letters, digits, underscores and hyphens.
_UNFIT_IN_A_NAME = r"[^A-Za-z0-9_-]"
_LONGEST_NAME = 64
_DIGEST_LENGTH = 8


def storable_name(name: str) -> str:
    """A name that any provider takes, for one that a model or a program made up."""
    return re.sub(_UNFIT_IN_A_NAME, "_", name[:_LONGEST_NAME]) or "unnamed"


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolRules:
    provider: str
    unfit_in_name: str = _UNFIT_IN_A_NAME
    longest_name: int = _LONGEST_NAME
    key: str | None = None  # The pattern that each top-level key must match.
    adapt: Callable[[Json], None] | None = None  # Makes the provider's other changes to a schema.

    def aliases(self, names: Iterable[str]) -> dict[str, str]:
        """A name that the provider takes, for each of `names` that it does not: `a_b` for `a.b`."""
        names = list(names)
        taken = set(names)
        aliases = {}
        for name in names:
            alias = re.sub(self.unfit_in_name, "_", name)
            if alias == name and len(name) <= self.longest_name:
                continue
            if alias in taken or len(alias) > self.longest_name:
                digest = sha256(ascii(name).encode()).hexdigest()[:_DIGEST_LENGTH]
                alias = f"{alias[: self.longest_name - _DIGEST_LENGTH - 1]}_{digest}"
            aliases[name] = alias
            taken.add(alias)
        return aliases

    def declared(self, tool: Declaration, schema_key: str = "parameters") -> Json:
        """The tool as the provider takes it. Raises ValueError where it cannot."""
        try:
            schema = json.loads(_accepted(self, tool))
        except ValueError as error:
            message = f"{self.provider} cannot take the tool {show(tool.name, 128)}: {error}"
            raise ValueError(message) from None
        return {"name": tool.name, "description": tool.description, schema_key: schema}


@lru_cache(maxsize=1024)
def _accepted(rules: ToolRules, tool: Declaration) -> str:
    """The schema as the provider takes it. It is text, so that each request gets its own copy."""
    schema = with_object_root(tool.parameters)
    if rules.adapt is not None:
        rules.adapt(schema)
    for key in schema.get("properties", ()):
        if rules.key and not re.fullmatch(rules.key, key):
            raise ValueError(f"its key {show(key)} does not match {rules.key}; give it another")
    return json.dumps(schema)
