"""The allow-list: which tools exist, and the pipeline that guards each one's arguments."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Protocol, Unpack

from argguard._calls.call import Call, new_call_id
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.hints import meant_name
from argguard._pipeline.errors.wording import clip, listing, printable, show
from argguard._pipeline.options import Limits, Options, ParseOptions
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Repair
from argguard._pipeline.schema.shape import Shape, shape_of
from argguard._pipeline.values import canonical, copied

# The key of a declaration's schema for OpenAI, Anthropic, MCP, and Gemini in both its spellings.
SCHEMA_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
# The keys under which a call in JSON holds its arguments.
ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")
# Gemini groups its declarations under one of these.
_GROUP_KEYS = ("functionDeclarations", "function_declarations")
NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


@dataclass(frozen=True)
class Declaration:
    """One tool. If its schema does not compile, `fault` says why, and every call is refused."""

    name: str
    description: str
    pipeline: Pipeline
    fault: str | None = None
    # What the tool's function takes for a key that the model leaves out.
    defaults: Mapping[str, Any] = field(default_factory=dict, compare=False)
    # The keys under which the model is shown the parameters that have an alias.
    aliases: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema to show a model: a copy, since a client may edit what it is given."""
        schema = self.pipeline.schema
        return copied(schema) if isinstance(schema, dict) else {"type": "object"}

    @cached_property
    def shown_shape(self) -> Shape:
        """The shape of `parameters`, which has the defaults that the pipeline's own may lack."""
        return shape_of(self.parameters)

    def canonical_arguments(self, arguments: dict[str, Any], context: Any) -> dict[str, Any]:
        """The values that the tool gets for `arguments`, in the one spelling of equal values."""
        from argguard._calls import canonical_arguments as spelling  # It imports pydantic.

        def spelled_once() -> Any:
            reading = self.pipeline.revalidate(arguments, context)
            if reading.error is not None:
                return spelling.canonical_data(arguments)
            value = reading.value
            if isinstance(value, dict):
                value = {**self.defaults, **value}
                value = {self.aliases.get(key, key): member for key, member in value.items()}
            if isinstance(self.pipeline.target, Mapping):
                value = spelling.with_schema_defaults(value, self.shown_shape)
            data = spelling.canonical_data(value)
            return spelling.without_clock_readings(data, arguments, self.shown_shape)

        spelled: dict[str, Any] = spelled_once()
        if spelled != arguments:
            spelled = spelling.steady_part(spelled, spelled_once(), arguments)
        return spelled


Declarations = Mapping[str, Declaration]


class HasDeclarations(Protocol):
    """Anything that holds declarations, such as a Toolbox, which this layer may not import."""

    @property
    def _declarations(self) -> Declarations: ...


Tools = HasDeclarations | Iterable[Any]


class InContext(Mapping[str, Declaration]):
    """Declarations whose validators get `context`. It goes wherever tools or declarations do."""

    def __init__(self, tools: Tools, context: Any, also: Declarations | None = None) -> None:
        self._all = {**declarations_of(tools), **also} if also else declarations_of(tools)
        self.context = context
        self._fenced_calls = takes_fenced_calls(tools)

    @property
    def _declarations(self) -> Declarations:
        return self

    def __getitem__(self, name: str) -> Declaration:
        return self._all[name]

    def __contains__(self, name: object) -> bool:
        return name in self._all

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def declare(
    name: str, target: Any, description: str = "", /, **options: Unpack[ParseOptions]
) -> Declaration:
    """Declare one tool. Its fields are closed unless `extra="ignore"`."""
    if not isinstance(name, str) or not name:
        raise ValueError(f"a tool needs a name, got {name!r}")
    options["extra"] = options.get("extra") or "closed"
    return Declaration(name, description, pipeline_for(target, options))


def _log_fault(message: str) -> None:
    import logging  # Only here: importing it takes longer than reading a reply.

    logging.getLogger("argguard").error(message)


class _Entry(NamedTuple):
    """One tool of a list, as it was declared."""

    name: str
    description: str
    target: Any


class _ListedTools(Mapping[str, Declaration]):
    """The tools of a list. A schema is compiled when its tool is first looked up."""

    def __init__(
        self, entries: dict[str, _Entry], options: ParseOptions, on_fault: Callable[[str], None]
    ) -> None:
        self._entries = entries
        self._options = options
        self._on_fault = on_fault
        self._compiled: dict[str, Declaration] = {}
        # A broken option raises here, and does not pass for a tool's broken schema later.
        self.limits = pipeline_for(False, options).options.limits

    def __getitem__(self, name: str) -> Declaration:
        if name not in self._compiled:
            self._compiled[name] = self._compile(self._entries[name])
        return self._compiled[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _compile(self, entry: _Entry) -> Declaration:
        name, description, target = entry
        try:
            return declare(name, target, description, **self._options)
        except (TypeError, ValueError) as error:
            fault = clip(str(error), 300)
        self._on_fault(f"cannot check calls to {show(name)}: {printable(fault)}")
        return replace(declare(name, False, description, **self._options), fault=fault)


def declarations_of(
    tools: Tools,
    on_fault: Callable[[str], None] | None = None,
    /,
    **options: Unpack[ParseOptions],
) -> Declarations:
    """The declarations of a Toolbox, which has its own options, or of a list in any API's shape.

    A broken declaration disables only its own tool, and is logged when that tool is called. With
    `on_fault`, every schema is compiled now, and `on_fault` is told of each broken one.
    """
    if hasattr(tools, "_declarations"):
        own: Declarations = tools._declarations
        return own
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a Toolbox or a list, got {type(tools).__name__}")
    report = on_fault or _log_fault
    entries: dict[str, _Entry] = {}
    for given in chain.from_iterable(map(_ungrouped, tools)):
        if entry := _entry_of(given, report):
            if entry.name in entries:
                raise ValueError(f"tool {entry.name!r} is declared twice")
            entries[entry.name] = entry
    listed = _ListedTools(entries, options, report)
    return dict(listed) if on_fault else listed


def _ungrouped(given: Any) -> list[Any]:
    if hasattr(given, "model_dump"):  # It is an SDK's tool object.
        given = given.model_dump(by_alias=True, exclude_none=True)
    if isinstance(given, Mapping):
        for key in _GROUP_KEYS:
            if isinstance(given.get(key), list) and given[key]:
                return list(chain.from_iterable(map(_ungrouped, given[key])))
    return [given]


def _entry_of(given: Any, on_fault: Callable[[str], None]) -> _Entry | None:
    """None for a provider's built-in tool, such as `{"googleSearch": {}}`, which has no name."""
    if not isinstance(given, Mapping):
        raise TypeError(f"a declaration must be a dict, got {type(given).__name__}")
    given = given.get("function") or given.get("toolSpec") or given
    target = next((given[key] for key in SCHEMA_KEYS if given.get(key) is not None), NO_PARAMETERS)
    if isinstance(target, Mapping) and target.keys() == {"json"}:  # Bedrock wraps its schemas.
        target = target["json"]
    name, description = given.get("name"), given.get("description") or ""
    if name and isinstance(name, str):
        return _Entry(name, description, target)
    is_built_in = bool(given) and target is NO_PARAMETERS and not description
    if not is_built_in:
        on_fault("a declaration has no name, so its tool cannot be called")
    return None


def with_options(declarations: Declarations, options: ParseOptions) -> Declarations:
    """The same tools, with these options in place of their own."""
    Options(**options)  # A wrong option is an error even where there is no tool.
    changed = {}
    for name, declared in declarations.items():
        own = {key: getattr(declared.pipeline.options, key) for key in Options.__slots__}
        merged = own | options | {"extra": options.get("extra") or own["extra"]}
        changed[name] = replace(declared, pipeline=pipeline_for(declared.pipeline.target, merged))
    return changed


def takes_fenced_calls(tools: Tools) -> bool:
    """Whether these are a Toolbox's tools, and it has `fenced_calls`."""
    return getattr(tools, "_fenced_calls", False)


def largest_reply(declarations: Declarations) -> int:
    """The most bytes that any of these tools accepts."""
    if isinstance(declarations, _ListedTools):
        return declarations.limits.max_bytes
    sizes = (declared.pipeline.options.limits.max_bytes for declared in declarations.values())
    return max(sizes, default=Limits().max_bytes)


def checked_call(
    name: str,
    raw: Any,
    declarations: Declarations | None,
    *,
    id: str | None = None,
    repairs: tuple[Repair, ...] = (),
) -> Call:
    """Put `raw`, text or decoded data, through the named tool's pipeline. Never raises.

    Without `declarations`, any name and any JSON object will do.
    """
    id = id or new_call_id()
    if declarations is None:
        pipeline = pipeline_for({"type": "object"}, {})
    elif name not in declarations:
        return Call(id, name, {}, repairs, unknown_tool(name, declarations))
    elif (declared := declarations[name]).fault is not None:
        return Call(id, name, {}, repairs, unusable_tool(name))
    else:
        pipeline = declared.pipeline
    context = declarations.context if isinstance(declarations, InContext) else None
    reading = pipeline.read(raw, context)
    data, error = reading.data, reading.error
    if error is None and not isinstance(data, dict):
        problem = Problem("", "type", f"must be an object, got {show(data)}")
        error = GuardError("invalid", "Send the arguments as one JSON object.", [problem])
    known = {repair.kind for repair in repairs}
    repairs += tuple(repair for repair in reading.repairs if repair.kind not in known)
    return Call(id, name, data if isinstance(data, dict) else {}, repairs, error)


def meaning_of(call: Call, declarations: Declarations) -> tuple[str, str]:
    """A value that is equal for two calls with the same tool and equivalent arguments."""
    declared = declarations.get(call.name)
    if declared is None:
        return call.name, canonical(call.arguments)
    context = declarations.context if isinstance(declarations, InContext) else None
    return call.name, canonical(declared.canonical_arguments(call.arguments, context))


def may_hold_secrets(name: str | None, declarations: Declarations) -> bool:
    """Whether a call may. One that names no declared tool may be meant for any."""
    meant = [declarations[name]] if name and name in declarations else declarations.values()
    return any(declared.pipeline.has_secrets for declared in meant)


def unusable_tool(name: str) -> GuardError:
    message = f"{show(name)} cannot be used: its schema is broken, so no call can be checked."
    return GuardError("denied", message, retryable=False)


def unknown_tool(name: str, allowed: Iterable[str]) -> GuardError:
    allowed = list(allowed)
    message = f"There is no tool named {show(name)}."
    if not allowed:
        return GuardError("unknown_tool", f"{message} No tools are available.")
    if meant := meant_name(name, allowed) or meant_name(name.rpartition(".")[2], allowed):
        message += f" The nearest is {show(meant, 128)}."
    return GuardError("unknown_tool", f"{message} Call one of: {listing(allowed, 900)}.")
