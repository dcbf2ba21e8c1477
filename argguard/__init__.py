"""Repair, parse and validate a language model's tool calls, without guessing."""

TYPE_CHECKING = False  # Importing `typing` for this would cost more than the rest of this file.

if TYPE_CHECKING:
    from argguard._calls.call import Call as Call
    from argguard._pipeline.errors import GuardError as GuardError
    from argguard._pipeline.guard import Guard as Guard
    from argguard._pipeline.guard import check as check
    from argguard._pipeline.guard import parse as parse
    from argguard._pipeline.guard import repair as repair
    from argguard._pipeline.options import Limits as Limits
    from argguard._pipeline.result import Result as Result

__version__ = "0.1.0"

# Each name is imported on first use, so a program pays only for the parts that it calls.
_HOMES = {
    "Call": "_calls.call",
    "Guard": "_pipeline.guard",
    "GuardError": "_pipeline.errors",
    "Limits": "_pipeline.options",
    "Result": "_pipeline.result",
    "check": "_pipeline.guard",
    "parse": "_pipeline.guard",
    "repair": "_pipeline.guard",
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
