"""Reading a function: which parameters the model fills, which the caller, and what they mean."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, NotRequired, get_args, get_origin, get_type_hints

from pydantic import Field
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict  # Pydantic refuses typing's own before Python 3.12.

from argguard._calls.canonical_arguments import shown_name
from argguard._tools.context import ContextParameter, is_context, is_mark
from argguard._tools.results import json_data

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Function:
    """A tool's callable. `reserved` names the parameters that the model must never set."""

    def __init__(self, func: Callable[..., Any]) -> None:
        if not callable(func):
            raise TypeError(f"a tool must be callable, got {func!r}; options go by keyword")
        self.func = func
        self._inner, bound = _innermost(func)
        self.name: str = getattr(func, "__name__", None) or getattr(self._inner, "__name__", "")
        if inspect.isgeneratorfunction(self._inner) or inspect.isasyncgenfunction(self._inner):
            raise TypeError(f"{self.name} is a generator: a tool returns its result")
        self.is_async = is_async(func)
        everything = inspect.signature(func).parameters.values()
        self._takes_any_keyword = any(p.kind is Parameter.VAR_KEYWORD for p in everything)
        named = [p for p in everything if p.kind not in _VARIADIC and p.name not in bound]
        for parameter in named:
            self._check(parameter)
        self.context = tuple(
            ContextParameter(p.name, self._annotation(p), p.default is not p.empty)
            for p in named
            if self._is_context(p)
        )
        self.reserved = frozenset(bound | {parameter.name for parameter in self.context})
        self._fields = {p.name: p for p in named if p.name not in self.reserved}

    def description(self) -> str:
        """The docstring without its sections on parameters, results and exceptions."""
        return (self._docstring().description or "").strip()

    def target(self) -> Any:
        """A TypedDict of the model's parameters. An absent key leaves the function's default."""
        names_no_parameter = not self._fields and not self.reserved
        if self._takes_any_keyword and names_no_parameter:
            raise TypeError(f"{self.name} names no parameters: use register(name, target, func)")
        described = {entry.arg_name: entry.description for entry in self._docstring().params}
        fields = {name: self._field(p, described.get(name)) for name, p in self._fields.items()}
        return TypedDict("Arguments", fields)  # type: ignore[operator]

    def defaults(self) -> dict[str, Any]:
        """What each of the model's parameters holds when its key is left out."""
        return {
            name: parameter.default
            for name, parameter in self._fields.items()
            if parameter.default is not parameter.empty
            and not isinstance(parameter.default, FieldInfo)  # pydantic fills such a default in.
        }

    def aliases(self) -> dict[str, str]:
        """The key under which `target()` asks for each parameter."""
        fields = {name: self._field(parameter, None) for name, parameter in self._fields.items()}
        return {name: shown_name(name, _field_info(field)) for name, field in fields.items()}

    def check_takes(self, fields: Iterable[str], *, complete: bool) -> None:
        """Raise unless a target with these fields, and no others if `complete`, fits."""
        fields = set(fields)
        if not self._takes_any_keyword and (unknown := fields - self._fields.keys()):
            raise TypeError(f"{self.name} has no parameter for the field {min(unknown)!r}")
        needed = {name for name, p in self._fields.items() if p.default is p.empty}
        if complete and (missing := needed - fields):
            raise TypeError(f"{self.name} needs {min(missing)!r}, which its target lacks")

    def _check(self, parameter: Parameter) -> None:
        where = f"parameter {parameter.name!r} of {self.name}"
        if parameter.kind is Parameter.POSITIONAL_ONLY:
            raise TypeError(f"{where} is positional-only, but arguments are passed by keyword")
        if is_mark(parameter.default):
            raise TypeError(f"{where} has Context as its default: write Annotated[T, Context]")

    def _docstring(self) -> Any:
        from docstring_parser import parse

        return parse(inspect.getdoc(self._inner) or "")

    def _is_context(self, parameter: Parameter) -> bool:
        try:
            return is_context(self._annotation(parameter))
        except TypeError:
            if "Context" in str(parameter.annotation):
                raise
            return False  # With a target of its own, a tool does not need this annotation.

    def _annotation(self, parameter: Parameter) -> Any:
        # Annotations are resolved one at a time, since another may name a type that is imported
        # for type checkers alone.
        holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
        owner = inspect.getmodule(self._inner)
        names = getattr(self._inner, "__globals__", None) or getattr(owner, "__dict__", {})
        try:
            return get_type_hints(holder, names, include_extras=True)["it"]
        except (NameError, AttributeError) as error:
            raise TypeError(
                f"cannot resolve the type of {parameter.name!r} of {self.name}: {error}"
            ) from error

    def _field(self, parameter: Parameter, description: str | None) -> Any:
        if parameter.annotation is parameter.empty:
            raise TypeError(f"parameter {parameter.name!r} of {self.name} needs a type annotation")
        field, default = self._annotation(parameter), parameter.default
        if isinstance(default, FieldInfo):
            field = Annotated[field, default]
        if description and not FieldInfo.from_annotation(field).description:
            field = Annotated[field, Field(description=description)]
        if default is parameter.empty or isinstance(default, FieldInfo):
            return field
        with suppress(Exception):  # A sentinel has no JSON spelling to show.
            field = Annotated[field, Field(json_schema_extra={"default": json_data(default)})]
        return NotRequired[field]


def _field_info(annotation: Any) -> FieldInfo:
    if get_origin(annotation) is NotRequired:
        (annotation,) = get_args(annotation)
    return FieldInfo.from_annotation(annotation)


def is_async(func: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(func) or inspect.iscoroutinefunction(type(func).__call__)


def _innermost(func: Any) -> tuple[Any, set[str]]:
    """The function under decorators and partials, and the keywords that those have bound."""
    bound: set[str] = set()
    while True:
        func = inspect.unwrap(func, stop=lambda wrapper: isinstance(wrapper, partial))
        if not isinstance(func, partial):
            return func, bound
        bound.update(func.keywords)
        func = func.func
