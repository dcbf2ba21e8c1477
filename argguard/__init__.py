"""Repair, parse and validate a language model's tool calls, without guessing."""

TYPE_CHECKING = False  # Importing `typing` for this would cost more than the rest of this file.

if TYPE_CHECKING:
    from argguard._calls.call import Call as Call
    from argguard._calls.endings import Ending as Ending
    from argguard._calls.text.read import read_calls as read_calls
    from argguard._guard import Guard as Guard
    from argguard._guard import check as check
    from argguard._guard import check_items as check_items
    from argguard._guard import parse as parse
    from argguard._guard import repair as repair
    from argguard._loop.accumulator import StreamAccumulator as StreamAccumulator
    from argguard._loop.async_driver import arun as arun
    from argguard._loop.budget import Budget as Budget
    from argguard._loop.events import Event as Event
    from argguard._loop.extraction.attempts import Attempt as Attempt
    from argguard._loop.extraction.extract import aextract as aextract
    from argguard._loop.extraction.extract import extract as extract
    from argguard._loop.extraction.extract_items import aextract_items as aextract_items
    from argguard._loop.extraction.extract_items import extract_items as extract_items
    from argguard._loop.extraction.responses import check_response as check_response
    from argguard._loop.result import RunResult as RunResult
    from argguard._loop.sync_driver import run as run
    from argguard._pipeline.errors import GuardError as GuardError
    from argguard._pipeline.errors import Problem as Problem
    from argguard._pipeline.items import Items as Items
    from argguard._pipeline.options import Limits as Limits
    from argguard._pipeline.options import ParseOptions as ParseOptions
    from argguard._pipeline.result import Repair as Repair
    from argguard._pipeline.result import Result as Result
    from argguard._providers.turn import Usage as Usage
    from argguard._tools.context import Context as Context
    from argguard._tools.ledger import Ledger as Ledger
    from argguard._tools.ledger import Unresolved as Unresolved
    from argguard._tools.outcome import Outcome as Outcome
    from argguard._tools.outcome import ToolError as ToolError
    from argguard._tools.tool import ToolDefaults as ToolDefaults
    from argguard._tools.tool import ToolOptions as ToolOptions
    from argguard._tools.toolbox import Toolbox as Toolbox

__version__ = "0.3.0"

# Each name is imported on first use, so a program pays only for the parts that it calls.
_HOMES = {
    "Attempt": "_loop.extraction.attempts",
    "Budget": "_loop.budget",
    "Call": "_calls.call",
    "Context": "_tools.context",
    "Ending": "_calls.endings",
    "Event": "_loop.events",
    "Guard": "_guard",
    "GuardError": "_pipeline.errors",
    "Items": "_pipeline.items",
    "Ledger": "_tools.ledger",
    "Limits": "_pipeline.options",
    "Outcome": "_tools.outcome",
    "ParseOptions": "_pipeline.options",
    "Problem": "_pipeline.errors",
    "Repair": "_pipeline.result",
    "Result": "_pipeline.result",
    "RunResult": "_loop.result",
    "StreamAccumulator": "_loop.accumulator",
    "ToolDefaults": "_tools.tool",
    "ToolError": "_tools.outcome",
    "ToolOptions": "_tools.tool",
    "Toolbox": "_tools.toolbox",
    "Unresolved": "_tools.ledger",
    "Usage": "_providers.turn",
    "aextract": "_loop.extraction.extract",
    "aextract_items": "_loop.extraction.extract_items",
    "arun": "_loop.async_driver",
    "check": "_guard",
    "check_items": "_guard",
    "check_response": "_loop.extraction.responses",
    "extract": "_loop.extraction.extract",
    "extract_items": "_loop.extraction.extract_items",
    "parse": "_guard",
    "read_calls": "_calls.text.read",
    "repair": "_guard",
    "run": "_loop.sync_driver",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        from importlib import import_module

        if name in ("adapters", "testing"):
            return import_module(f"argguard.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'argguard' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"argguard.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return [*__all__, "__version__"]


del TYPE_CHECKING
