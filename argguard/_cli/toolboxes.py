"""Loading the tools that a command is pointed at."""

import os
from typing import Any, Unpack

from argguard._calls.declarations import Declarations, HasDeclarations, declarations_of
from argguard._cli.inputs import SetupError, load_json, load_object
from argguard._pipeline.options import Options, ParseOptions
from argguard._tools.toolbox import Toolbox


class _DeclaredTools:
    """Tools that are known only by their declarations, and cannot run."""

    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations


def load_tools(reference: str, **options: Unpack[ParseOptions]) -> HasDeclarations:
    """The Toolbox or list named `pkg.mod:name`, or the declarations in a JSON file.

    Whatever it is, it can stand for `tools`. A Toolbox keeps its own `options`.
    """
    looks_like_a_file = ":" not in reference or reference.lower().endswith(".json")
    is_file = looks_like_a_file or os.path.exists(reference)
    tools: Any = load_json(reference) if is_file else load_object(reference)
    if isinstance(tools, Toolbox):
        return tools
    if isinstance(tools, dict):  # A request body, an MCP listing, or one declaration.
        tools = tools.get("tools", [tools])
    try:
        return _DeclaredTools(declarations_of(tools, _stop, **options))
    except (TypeError, ValueError, AttributeError) as error:
        raise SetupError(f"{reference} does not declare tools: {error}") from None


def load_tools_with(reference: str, options: dict[str, Any]) -> HasDeclarations:
    """As `load_tools`, with the pipeline's flags. One that would have no effect is refused."""
    tools = load_tools(reference, **options)
    if not tools._declarations:
        raise SetupError(f"{reference} declares no tools")
    if isinstance(tools, Toolbox) and Options(**options) != Options():
        raise SetupError(f"{reference} keeps its own options: set them on the Toolbox, not by flag")
    return tools


def load_toolbox(reference: str) -> Toolbox:
    """As `load_tools`, for a command that runs them."""
    tools = load_tools(reference)
    if not isinstance(tools, Toolbox):
        raise SetupError(f"{reference} only declares tools: name a Toolbox, as pkg.mod:box")
    return tools


def _stop(fault: str) -> None:
    """A command is pointed at its file by someone who can fix it, so nothing is skipped."""
    raise ValueError(fault)
