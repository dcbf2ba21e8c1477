"""`extract` and `aextract`: a typed answer from a model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack, overload

from argguard._guard import Guard
from argguard._loop import async_driver, sync_driver
from argguard._loop.output import Mode
from argguard._loop.result import RunResult
from argguard._loop.setup import RunOptions, prepare_extraction
from argguard._pipeline.errors.feedback import Feedback
from argguard._pipeline.options import ParseOptions
from argguard._providers.codecs import ApiName

T = TypeVar("T")


@overload
def extract(
    client: Any,
    target: type[T] | Guard[T],
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> T: ...
@overload
def extract(
    client: Any,
    target: object,
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Any: ...
def extract(
    client: Any,
    target: object,
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Any:
    """Ask a model for a value of `target`, and return it checked and typed.

    Args:
        client: An OpenAI, Anthropic, Gemini or Ollama client, or a function that takes the same
            keyword arguments.
        target: A type that pydantic understands, a JSON Schema, or a Guard.
        prompt: Text, or a list of messages in the provider's shape.
        model: The model's name.
        mode: How the schema is sent: as the provider's structured output (`"native"`), a forced
            call (`"tool"`) or text (`"prompt"`). `"auto"` is native where that can describe
            the target, and else prompt.
        retries: How often a refused answer is asked for again, with the error.
        api: `"responses"` for OpenAI's other API, or the API that a function speaks.
        request: The provider's own parameters, such as `temperature`.
        context: What the target's validators get as `info.context`.
        on_preview: Turns streaming on, and gets the answer as it grows: plain, unchecked data.
        feedback: Whether the model is sent an error as `"text"` or `"json"`.
        **options: The options of `parse`, such as `coerce`.

    Raises:
        GuardError: The last attempt was refused too, the model declined, or the reply failed.
            An SDK's own exception passes through.
        TypeError, ValueError: An argument is wrong, or the native mode cannot describe `target`.
    """
    if inspect.iscoroutinefunction(on_preview):
        raise TypeError("on_preview is async: use aextract")
    chosen = RunOptions(
        model=model, api=api, request=request, context=context, output=target, feedback=feedback
    )
    prepared = prepare_extraction(client, prompt, chosen, mode, retries, on_preview, options, False)
    return _value(sync_driver.drive(prepared))


@overload
async def aextract(
    client: Any,
    target: type[T] | Guard[T],
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> T: ...
@overload
async def aextract(
    client: Any,
    target: object,
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Any: ...
async def aextract(
    client: Any,
    target: object,
    prompt: str | Sequence[Any],
    *,
    model: str,
    mode: Mode = "auto",
    retries: int = 2,
    api: ApiName | None = None,
    request: Mapping[str, Any] | None = None,
    context: Any = None,
    on_preview: Callable[[Any], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Any:
    """Ask a model for a value of `target` with an async client, and return it checked and typed.

    It takes and raises what `extract` does. `on_preview`, and a function given as `client`, may
    be async.
    """
    chosen = RunOptions(
        model=model, api=api, request=request, context=context, output=target, feedback=feedback
    )
    prepared = prepare_extraction(client, prompt, chosen, mode, retries, on_preview, options, True)
    return _value(await async_driver.drive(prepared))


def _value(result: RunResult[Any]) -> Any:
    if result.error is not None:
        raise result.error
    return result.value
