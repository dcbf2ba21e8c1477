"""One registered tool, and the options that say how it may run."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, RootModel
from typing_extensions import is_typeddict

from argguard._calls.call import Call
from argguard._calls.declarations import Declaration
from argguard._pipeline.options import ParseOptions
from argguard._tools.functions import Function, is_async
from argguard._tools.limiter import Limiter


class ToolDefaults(ParseOptions, total=False):
    """The options that a Toolbox may set for all its tools, the pipeline's among them."""

    read_only: bool
    side_effect: bool
    parallel_safe: bool | None
    max_concurrency: int | None
    rate_limit: tuple[int, float] | None
    timeout: float | None
    isolation: Literal["thread", "process"]
    max_result_bytes: int


class ToolOptions(ToolDefaults, total=False):
    """One tool's options as keyword arguments."""

    description: str
    after: Sequence[str]
    key: Callable[[Call, Any], Any] | None


@dataclass(slots=True, kw_only=True, eq=False)
class Tool:
    declaration: Declaration
    function: Function
    read_only: bool = False
    side_effect: bool = False
    parallel_safe: bool | None = None
    after: Sequence[str] = ()
    max_concurrency: int | None = None
    rate_limit: tuple[int, float] | None = None
    timeout: float | None = 3
    isolation: Literal["thread", "process"] = "thread"
    max_result_bytes: int = 1024 * 1024
    key: Callable[[Call, Any], Any] | None = None
    has_dependents: bool = dataclasses.field(default=False, init=False)
    limiter: Limiter = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        self._check_marks()
        self._check_numbers()
        self.after = tuple(self.after)
        if self.parallel_safe is False and self.max_concurrency is None:
            self.max_concurrency = 1  # It is not safe beside itself in another turn either.
        self.limiter = Limiter(self.max_concurrency, self.rate_limit)

    @property
    def runs_alone(self) -> bool:
        """Whether it waits for the turn's earlier calls, and holds back later ones."""
        if self.parallel_safe is None:
            return self.side_effect
        return not self.parallel_safe

    @property
    def starts_early(self) -> bool:
        """Whether it may run apart from its turn. `after` needs both its ends in one turn."""
        is_ordered = self.runs_alone or self.after or self.has_dependents
        return self.read_only and not is_ordered

    def _check_marks(self) -> None:
        for name in ("read_only", "side_effect", "parallel_safe"):
            value = getattr(self, name)
            may_be_unset = name == "parallel_safe" and value is None
            if not isinstance(value, bool) and not may_be_unset:
                raise TypeError(f"{name} must be True or False, got {value!r}")
        if self.read_only and self.side_effect:
            raise ValueError("a tool cannot be both read_only and a side_effect")
        if self.isolation not in ("thread", "process"):
            raise ValueError(f"isolation must be 'thread' or 'process', got {self.isolation!r}")
        is_list = isinstance(self.after, list | tuple | set | frozenset)
        if not is_list or not all(isinstance(name, str) for name in self.after):
            raise TypeError(f"after must be a list of tool names, got {self.after!r}")
        if self.key is not None:
            self._check_key()

    def _check_key(self) -> None:
        if not callable(self.key) or is_async(self.key):
            raise TypeError(f"key must be a plain function of (call, context), got {self.key!r}")
        if not self.side_effect:
            raise ValueError("key needs side_effect=True: only side effects use the ledger")

    def _check_numbers(self) -> None:
        _check_positive("max_result_bytes", self.max_result_bytes, int)
        if self.timeout is not None:
            _check_positive("timeout", self.timeout, int, float)
        if self.max_concurrency is not None:
            _check_positive("max_concurrency", self.max_concurrency, int)
        if self.rate_limit is not None:
            if not isinstance(self.rate_limit, tuple | list) or len(self.rate_limit) != 2:
                raise TypeError(f"rate_limit must be (calls, seconds), got {self.rate_limit!r}")
            _check_positive("the calls of rate_limit", self.rate_limit[0], int)
            _check_positive("the seconds of rate_limit", self.rate_limit[1], int, float)


def check_defaults(defaults: Mapping[str, Any]) -> None:
    """Raise now what each tool would raise for these options."""
    absent: Any = None
    Tool(declaration=absent, function=absent, **defaults)


def _check_positive(name: str, value: Any, *types: type) -> None:
    if type(value) not in types:
        kind = "a number" if float in types else "an integer"
        raise TypeError(f"{name} must be {kind}, got {value!r}")
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be above zero and finite, got {value!r}")


def check_target(target: Any, declaration: Declaration, function: Function) -> None:
    """Raise unless the target is an object whose fields the function can take from a model."""
    schema = declaration.parameters
    types = schema.get("type", "object")
    if "object" not in (types if isinstance(types, list) else [types]):
        raise TypeError(f"the target of {declaration.name} must be an object, not {types!r}")
    fields = _field_names(target)
    if exposed := function.reserved & {*schema.get("properties", ()), *(fields or ())}:
        raise ValueError(
            f"the target of {declaration.name} lets the model set {min(exposed)!r}, "
            "which its function takes from the caller"
        )
    if fields is not None:
        function.check_takes(fields, complete=schema.get("additionalProperties") is False)


def _field_names(target: Any) -> list[str] | None:
    if isinstance(target, Mapping):
        # Elsewhere in the schema, more fields may be declared.
        plain = not target.keys() & {"$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"}
        return list(target.get("properties", ())) if plain else None
    if isinstance(target, type) and issubclass(target, BaseModel):
        return None if issubclass(target, RootModel) else list(target.model_fields)
    if dataclasses.is_dataclass(target):
        return [field.name for field in dataclasses.fields(target)]
    return list(target.__annotations__) if is_typeddict(target) else None


def keywords_of(value: Any) -> dict[str, Any]:
    """A validated value's fields, under their Python names, each still typed."""
    if isinstance(value, RootModel):
        return keywords_of(value.root)
    if isinstance(value, BaseModel):
        # An extra key that spells an aliased field's name was not validated as that field.
        declared = {name: getattr(value, name) for name in type(value).model_fields}
        return {**(value.model_extra or {}), **declared}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value)
