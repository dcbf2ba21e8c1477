"""The allow-list: which tools exist, and the pipeline that guards each one's arguments."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Protocol, Unpack

from argguard._calls.call import Call, new_call_id
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.errors import GuardError, Problem
from argguard._pipeline.errors.hints import meant_name
from argguard._pipeline.errors.wording import clip, listing, printable, show
from argguard._pipeline.options import ParseOptions
from argguard._pipeline.pipeline import Pipeline
from argguard._pipeline.result import Repair
from argguard._pipeline.schema.shape import Shape, shape_of
from argguard._pipeline.values import canonical, copied

# OpenAI, Anthropic, MCP (on the wire), and Gemini in both of its spellings.
_SCHEMA_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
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
            _, value, _, error = self.pipeline.revalidate(arguments, context)
            if error is not None:
                return spelling.canonical_data(arguments)
            if isinstance(value, dict):
                value = {**self.defaults, **value}
                value = {self.aliases.get(key, key): member for key, member in value.items()}
            if isinstance(self.pipeline.target, Mapping):
                value = spelling.with_schema_defaults(value, self.shown_shape)
            return spelling.canonical_data(value)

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

    @property
    def _declarations(self) -> Declarations:
        return self

    def __getitem__(self, name: str) -> Declaration:
        return self._all[name]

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


def declarations_of(
    tools: Tools,
    on_fault: Callable[[str], None] = _log_fault,
    /,
    **options: Unpack[ParseOptions],
) -> Declarations:
    """The declarations of a Toolbox, which has its own options, or of a list in any API's shape.

    `on_fault` is told of each broken declaration, which disables only its own tool.
    """
    if hasattr(tools, "_declarations"):
        own: Declarations = tools._declarations
        return own
    if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
        raise TypeError(f"tools must be a Toolbox or a list, got {type(tools).__name__}")
    declared: dict[str, Declaration] = {}
    for entry in chain.from_iterable(map(_ungrouped, tools)):
        if (declaration := _from_entry(entry, options, on_fault)) is None:
            continue
        if declaration.name in declared:
            raise ValueError(f"tool {declaration.name!r} is declared twice")
        declared[declaration.name] = declaration
    return declared


def _ungrouped(entry: Any) -> list[Any]:
    if hasattr(entry, "model_dump"):  # An SDK's tool object.
        entry = entry.model_dump(by_alias=True, exclude_none=True)
    groups = [entry.get(key) for key in _GROUP_KEYS] if isinstance(entry, Mapping) else []
    if group := next((group for group in groups if isinstance(group, list)), None):
        return list(chain.from_iterable(map(_ungrouped, group)))
    return [entry]


def _from_entry(
    entry: Any, options: ParseOptions, on_fault: Callable[[str], None]
) -> Declaration | None:
    """None for a provider's built-in tool, such as `{"googleSearch": {}}`, which has no name."""
    if not isinstance(entry, Mapping):
        raise TypeError(f"a declaration must be a dict, got {type(entry).__name__}")
    entry = entry.get("function") or entry.get("toolSpec") or entry
    target = next((entry[k] for k in _SCHEMA_KEYS if entry.get(k) is not None), NO_PARAMETERS)
    if isinstance(target, Mapping) and target.keys() == {"json"}:  # Bedrock's wrapper.
        target = target["json"]
    name, description = entry.get("name"), entry.get("description") or ""
    if not name or not isinstance(name, str):
        if target is not NO_PARAMETERS or description or not entry:
            on_fault("a declaration has no name, so its tool cannot be called")
        return None
    try:
        return declare(name, target, description, **options)
    except (TypeError, ValueError) as error:
        stand_in = declare(name, False, description, **options)  # A broken option raises again.
        fault = clip(str(error), 300)
    on_fault(f"cannot check calls to {show(name)}: {printable(fault)}")
    return replace(stand_in, fault=fault)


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
    data, _, own_repairs, error = pipeline.read(raw, context)
    if error is None and not isinstance(data, dict):
        problem = Problem("", "type", f"must be an object, got {show(data)}")
        error = GuardError("invalid", "Send the arguments as one JSON object.", [problem])
    known = {repair.kind for repair in repairs}
    repairs += tuple(repair for repair in own_repairs if repair.kind not in known)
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
