"""The APIs by name."""

from argguard._providers import anthropic, gemini, openai, responses
from argguard._providers.api import Api

APIS: dict[str, Api] = {
    "openai": openai,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
}


def api_named(name: str) -> Api:
    if name not in APIS:
        raise ValueError(f"the API must be one of {', '.join(APIS)}, got {name!r}")
    return APIS[name]
