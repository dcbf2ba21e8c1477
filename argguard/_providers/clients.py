"""Making an official SDK's client."""

from importlib import import_module
from typing import Any

# The module to import and the extra that installs it.
_SDKS = {
    "openai": ("openai", "openai"),
    "responses": ("openai", "openai"),
    "anthropic": ("anthropic", "anthropic"),
    "gemini": ("google.genai", "gemini"),
}


def new_client(
    api: str, key: str, url: str | None, *, asynchronous: bool = False, retry: bool = True
) -> Any:
    if api not in _SDKS:
        raise ValueError(f"api must be one of {', '.join(_SDKS)}, got {api!r}")
    module, extra = _SDKS[api]
    try:
        sdk = import_module(module)
    except ImportError as error:
        advice = f'run pip install ".[{extra}]" in a clone of argguard'
        raise ImportError(f"the {api} API needs the {module} package: {advice}") from error
    if api == "gemini":  # One client serves both styles, and retries only where asked to.
        options = {"base_url": url, "retry_options": {"attempts": 3} if retry else None}
        return sdk.Client(api_key=key, vertexai=False, http_options=options)
    name = ("Async" if asynchronous else "") + ("Anthropic" if api == "anthropic" else "OpenAI")
    return getattr(sdk, name)(api_key=key, base_url=url, **({} if retry else {"max_retries": 0}))
