"""Process-wide counters in prometheus-client's default registry; no-ops without that package."""

import threading
from collections.abc import Iterable
from typing import Any

from argguard._pipeline.errors import GuardError
from argguard._pipeline.result import Repair
from argguard._tools.forks import no_fork

_UNREGISTERED = "(unregistered)"
# A label is kept until the process ends, and the gateway's clients choose their tools' names.
_OTHER = "(other)"
_MAX_TOOLS = 500
_MAX_NAME_LENGTH = 128
_COUNTERS = {
    "success": ("Calls that succeeded.", ["tool"]),
    "repair_success": ("Calls that succeeded after a repair.", ["tool"]),
    "repairs": ("Repairs made, whatever became of the call.", ["tool", "kind"]),
    "errors": ("Calls that were refused or failed.", ["tool", "code"]),
    "turns": ("Replies received from a model.", []),
    "tokens": ("Tokens that providers reported.", ["direction"]),
    "reasks": ("Requests that a transport or the gateway sent again after a refusal.", []),
    "reask_tokens": ("Tokens of the replies that were given up for a re-ask.", ["direction"]),
}

_lock = threading.Lock()
_counters: dict[str, Any] | None = None
_labelled: set[str] = set()


def count_call(tool: str | None, repairs: Iterable[Repair], error: GuardError | None) -> None:
    """Count one ended call. `tool` is None for an unregistered name, which is the model's text."""
    tool = _UNREGISTERED if tool is None else _label_for(tool)
    kinds = {repair.kind for repair in repairs}
    for kind in kinds:
        _add("repairs", 1, tool, kind)
    if error is not None:
        _add("errors", 1, tool, error.code)
        return
    _add("success", 1, tool)
    if kinds:
        _add("repair_success", 1, tool)


def count_turn(input_tokens: int, output_tokens: int) -> None:
    _add("turns", 1)
    _add("tokens", max(input_tokens, 0), "input")
    _add("tokens", max(output_tokens, 0), "output")


def count_reask(input_tokens: int, output_tokens: int) -> None:
    """The tokens are those of the reply that was given up. `count_turn` has them too."""
    _add("reasks", 1)
    _add("reask_tokens", max(input_tokens, 0), "input")
    _add("reask_tokens", max(output_tokens, 0), "output")


def _label_for(tool: str) -> str:
    """The first names that are seen get a label of their own, and the rest share one."""
    if tool in _labelled:
        return tool
    # A lone surrogate, which is not printable, would make every later scrape fail.
    if len(tool) > _MAX_NAME_LENGTH or not tool.isprintable():
        return _OTHER
    with no_fork, _lock:
        if len(_labelled) < _MAX_TOOLS:
            _labelled.add(tool)
        return tool if tool in _labelled else _OTHER


def _add(name: str, amount: int, *labels: str) -> None:
    counter = (_register() if _counters is None else _counters).get(name)
    if counter is not None:
        with no_fork:  # prometheus-client takes locks.
            (counter.labels(*labels) if labels else counter).inc(amount)


def _register() -> dict[str, Any]:
    global _counters
    with no_fork, _lock:
        if _counters is None:
            try:
                from prometheus_client import Counter

                _counters = {
                    name: Counter(f"function_call_proxy_{name}_total", text, labels)
                    for name, (text, labels) in _COUNTERS.items()
                }
            # ValueError: the names are taken. A turn must not lose its outcomes to a counter.
            except (ImportError, ValueError, OSError):
                _counters = {}
        return _counters
