"""`extract` and `aextract`: a typed answer from a model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, Unpack, overload

from argguard._guard import Guard
from argguard._loop.extraction.attempts import Attempt
from argguard._loop.extraction.drivers import Callbacks, avalues, values
from argguard._loop.extraction.setup import Task, prepare
from argguard._loop.output import Mode
from argguard._loop.setup import RunOptions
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
    on_attempt: Callable[[Attempt], object] | None = None,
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
    on_attempt: Callable[[Attempt], object] | None = None,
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
    on_attempt: Callable[[Attempt], object] | None = None,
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
        on_attempt: Gets an Attempt for each request: its response, usage, repairs and error.
        feedback: Whether the model is sent an error as `"text"` or `"json"`.
        **options: The options of `parse`, such as `coerce`.

    Raises:
        GuardError: The last attempt was refused too, the model declined, or the reply failed.
            An SDK's own exception passes through.
        TypeError, ValueError: An argument is wrong, or the native mode cannot describe `target`.
    """
    task = Task(
        client=client,
        prompt=prompt,
        options=RunOptions(
            model=model, api=api, request=request, context=context, output=target, feedback=feedback
        ),
        parse_options=options,
        mode=mode,
        retries=retries,
        callbacks=Callbacks(on_preview, on_attempt),
        is_list=False,
        is_async=False,
    )
    [value] = values(prepare(task))
    return value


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
    on_attempt: Callable[[Attempt], object] | None = None,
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
    on_attempt: Callable[[Attempt], object] | None = None,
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Any:
    """Ask a model for a value of `target` with an async client, and return it checked and typed.

    It takes and raises what `extract` does. The callbacks, and a function given as `client`, may
    be async.
    """
    task = Task(
        client=client,
        prompt=prompt,
        options=RunOptions(
            model=model, api=api, request=request, context=context, output=target, feedback=feedback
        ),
        parse_options=options,
        mode=mode,
        retries=retries,
        callbacks=Callbacks(on_preview, on_attempt),
        is_list=False,
        is_async=True,
    )
    [value] = [value async for value in avalues(prepare(task))]
    return value
