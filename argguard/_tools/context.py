"""Parameters that the caller fills, and the model cannot."""

from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, NamedTuple, NoReturn, Union, get_args, get_origin

from typing_extensions import is_typeddict


class Context:
    """Marks a tool's parameter as filled by the caller: `user: Annotated[User, Context]`."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> NoReturn:
        # Pydantic would otherwise ignore the mark, and offer the field to the model.
        raise TypeError(
            "Context marks a whole parameter of a tool's function, not a field or an item"
        )


class ContextParameter(NamedTuple):
    name: str
    annotation: Any
    has_default: bool


def is_mark(value: Any) -> bool:
    return value is Context or isinstance(value, Context)


def is_context(annotation: Any) -> bool:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return any(map(is_context, get_args(annotation)))
    return is_mark(annotation)


def context_arguments(parameters: Sequence[ContextParameter], context: Any) -> dict[str, Any]:
    """Each parameter's entry in a mapping; for a lone one, else the context, if its type fits."""
    filled = {}
    for name, annotation, has_default in parameters:
        if isinstance(context, Mapping) and name in context:
            filled[name] = context[name]
        elif context is None and has_default:
            continue
        elif len(parameters) == 1 and _fits(context, annotation):
            filled[name] = context
        elif not (has_default and isinstance(context, Mapping)):
            raise TypeError(
                f"the context, a {type(context).__name__}, does not fill the parameter {name!r}: "
                f"pass context={{{name!r}: ...}}"
            )
    return filled


def _fits(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _fits(value, arguments[0])
    if origin in (Union, UnionType):
        return any(_fits(value, argument) for argument in arguments)
    if hasattr(annotation, "__supertype__"):  # A NewType.
        return _fits(value, annotation.__supertype__)
    if annotation is Context:
        return value is not None
    try:
        return isinstance(value, dict if is_typeddict(annotation) else origin or annotation)
    except TypeError:  # Any, a protocol or a literal: nothing to check it against.
        return value is not None
