"""Loading tools for a command that also takes the pipeline's flags."""

from typing import Any

from argguard._calls.declarations import HasDeclarations
from argguard._cli.inputs import SetupError
from argguard._cli.toolboxes import load_tools
from argguard._pipeline.options import Options
from argguard._tools.toolbox import Toolbox


def load_tools_with(reference: str, options: dict[str, Any]) -> HasDeclarations:
    """A flag that would have no effect is refused."""
    tools = load_tools(reference, **options)
    if not tools._declarations:
        raise SetupError(f"{reference} declares no tools")
    if isinstance(tools, Toolbox) and Options(**options) != Options():
        raise SetupError(f"{reference} keeps its own options: set them on the Toolbox, not by flag")
    return tools
