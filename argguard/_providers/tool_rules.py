"""What each provider demands of a declaration. One that breaks a rule fails the whole request."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

from argguard._calls.declarations import Declaration
from argguard._pipeline.errors.wording import show
from argguard._providers.draft import Json
from argguard._providers.schemas.tool_form import fill_for_openai, with_object_root


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolRules:
    provider: str
    unfit_in_name: str = r"[^A-Za-z0-9_-]"
    longest_name: int = 64
    key: str | None = None  # The pattern that each top-level key must match.

    def aliases(self, names: Iterable[str]) -> dict[str, str]:
        """A name that the provider takes, for each of `names` that it does not: `a_b` for `a.b`."""
        taken = dict.fromkeys(names)
        aliases = {}
        for name in list(taken):
            alias = re.sub(self.unfit_in_name, "_", name)
            if alias == name and len(name) <= self.longest_name:
                continue
            if alias in taken or len(alias) > self.longest_name:
                digest = sha256(ascii(name).encode()).hexdigest()[:8]
                alias = f"{alias[: self.longest_name - 9]}_{digest}"
            aliases[name], taken[alias] = alias, None
        return aliases

    def parameters(self, tool: Declaration) -> Json:
        """The tool's schema as the provider takes it. Raises ValueError where it cannot be."""
        try:
            schema: Json = json.loads(_accepted(self, tool))
        except ValueError as error:
            message = f"{self.provider} cannot take the tool {show(tool.name, 128)}: {error}"
            raise ValueError(message) from None
        return schema


OPENAI = ToolRules(provider="OpenAI")
ANTHROPIC = ToolRules(provider="Anthropic", key=r"[A-Za-z0-9_.-]{1,64}")
# A name starts with a letter or an underscore, so one is put before a digit or a sign.
GEMINI = ToolRules(
    provider="Gemini", unfit_in_name=r"\A(?=[0-9.:-])|[^A-Za-z0-9_.:-]", longest_name=128
)


@lru_cache(maxsize=1024)
def _accepted(rules: ToolRules, tool: Declaration) -> str:
    """The schema as the provider takes it. It is text, so that each request gets its own copy."""
    schema = with_object_root(tool.parameters)
    if rules is OPENAI:
        fill_for_openai(schema)
    for key in schema.get("properties", ()):
        if rules.key and not re.fullmatch(rules.key, key):
            raise ValueError(f"its key {show(key)} does not match {rules.key}; give it another")
    return json.dumps(schema)
