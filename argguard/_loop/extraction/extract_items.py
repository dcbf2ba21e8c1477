"""`extract_items` and `aextract_items`: a list from a model, item by item."""

from collections.abc import AsyncGenerator, Callable, Generator, Mapping, Sequence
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
def extract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Generator[T, None, None]: ...
@overload
def extract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Generator[Any, None, None]: ...
def extract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> Generator[Any, None, None]:
    """Ask a model for a list of `target`, and give each item as soon as it is whole and valid.

    It takes the arguments of `extract` except `on_preview`, and always streams. After a cut it asks
    only for the rest, and a request that brings new items spends no retry. Refused items are asked
    for again by themselves, and come last.

    Raises:
        GuardError: After the other items, if the list has no end or an item stays refused. An
            SDK's own exception passes through.
        TypeError, ValueError: At once, if an argument is wrong.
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
        callbacks=Callbacks(None, on_attempt),
        is_list=True,
        is_async=False,
    )
    return values(prepare(task))


@overload
def aextract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> AsyncGenerator[T, None]: ...
@overload
def aextract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> AsyncGenerator[Any, None]: ...
def aextract_items(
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
    on_attempt: Callable[[Attempt], object] | None = None,
    feedback: Feedback = "text",
    **options: Unpack[ParseOptions],
) -> AsyncGenerator[Any, None]:
    """As `extract_items`, with an async client and for `async for`. `on_attempt` may be async."""
    task = Task(
        client=client,
        prompt=prompt,
        options=RunOptions(
            model=model, api=api, request=request, context=context, output=target, feedback=feedback
        ),
        parse_options=options,
        mode=mode,
        retries=retries,
        callbacks=Callbacks(None, on_attempt),
        is_list=True,
        is_async=True,
    )
    return avalues(prepare(task))
