"""The public face of the pipeline."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Unpack, overload

from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.options import ParseOptions
from argguard._pipeline.result import Reading, Result, new_result

if TYPE_CHECKING:
    from argguard._pipeline.items import Items

T = TypeVar("T")


class Guard(Generic[T]):
    """A target and options, compiled once. Thread-safe and picklable.

    It takes the `target` and `options` of `parse`, and raises TypeError or ValueError for one
    that cannot be used.
    """

    __slots__ = ("_pipeline",)

    @overload
    def __init__(self, target: type[T], **options: Unpack[ParseOptions]) -> None: ...
    @overload
    def __init__(
        self: "Guard[Any]", target: object = None, **options: Unpack[ParseOptions]
    ) -> None: ...
    def __init__(self, target: object = None, **options: Unpack[ParseOptions]) -> None:
        self._pipeline = pipeline_for(target, options)

    @property
    def schema(self) -> dict[str, Any] | bool:
        """The target as JSON Schema, to show to the model."""
        return deepcopy(self._pipeline.schema)

    def schema_for(self, provider: Literal["openai", "anthropic", "gemini"]) -> dict[str, Any]:
        """The target in the subset of JSON Schema that this provider's strict mode takes.

        A constraint that the provider lacks moves into the description, and is still checked.
        Raises ValueError, naming the place, for a target that the subset cannot describe.
        """
        from argguard._providers.schemas.subsets import strict_subset

        return strict_subset(self._pipeline.schema, provider)

    def parse(self, raw: object, *, context: Any = None) -> T:
        """The value in `raw`, or raises GuardError. Validators get `context` as `info.context`."""
        reading = self._pipeline.read(raw, context)
        if reading.error is not None:
            raise reading.error
        value: T = reading.value
        return value

    def check(self, raw: object, *, context: Any = None) -> Result[T]:
        """The value in `raw` and its repairs, or the error. Never raises on model input."""
        return _as_result(self._pipeline.read(raw, context))


@overload
def parse(
    raw: object, target: type[T], *, context: Any = None, **options: Unpack[ParseOptions]
) -> T: ...
@overload
def parse(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Any: ...
def parse(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Any:
    """Find the JSON in a model's reply, repair it, validate it, and return it as `target`.

    Args:
        raw: Text, UTF-8 bytes, or data that is already decoded.
        target: A type that pydantic understands, a JSON Schema, or None for any JSON.
        context: What the target's validators get as `info.context`.
        **options: Those of `ParseOptions`, such as `coerce`.

    Raises:
        GuardError: `raw` is refused. Send its `to_text()` or `to_json()` back to the model.
        TypeError, ValueError: The target or an option cannot be used.
    """
    reading = pipeline_for(target, options).read(raw, context)
    if reading.error is not None:
        raise reading.error
    return reading.value


@overload
def check(
    raw: object, target: type[T], *, context: Any = None, **options: Unpack[ParseOptions]
) -> Result[T]: ...
@overload
def check(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Result[Any]: ...
def check(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> Result[Any]:
    """Like `parse`, but returns a Result: the value and its repairs, or the error.

    Raises TypeError or ValueError for a target or an option that cannot be used, and nothing for
    what a model wrote.
    """
    return _as_result(pipeline_for(target, options).read(raw, context))


@overload
def check_items(
    raw: object, target: type[T], *, context: Any = None, **options: Unpack[ParseOptions]
) -> "Items[T]": ...
@overload
def check_items(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> "Items[Any]": ...
def check_items(
    raw: object, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
) -> "Items[Any]":
    """Like `check` for a list of `target`, but a cut or a bad item loses no other item.

    The list is an array, JSON Lines, or an object whose only value is an array.
    """
    from argguard._pipeline.items import read_list

    return read_list(pipeline_for(target, options), raw, context).as_items()


def repair(raw: object, target: object = None, **options: Unpack[ParseOptions]) -> str:
    """The value in `raw` as strict JSON text. It takes and raises what `parse` does."""
    return pipeline_for(target, options).to_text(raw)


def _as_result(reading: Reading) -> Result[Any]:
    return new_result(reading.error is None, reading.value, reading.repairs, reading.error)
