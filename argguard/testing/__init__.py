"""Tools for testing code that receives a model's tool calls."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from argguard.testing._audit.replay import audit as audit
    from argguard.testing._audit.report import AuditReport as AuditReport
    from argguard.testing._damage.samples import Sample as Sample
    from argguard.testing._scripted.reply import Reply as Reply
    from argguard.testing._scripted.server import ScriptedModel as ScriptedModel
    from argguard.testing._strategies import damaged as damaged
    from argguard.testing._strategies import invalid as invalid
    from argguard.testing._strategies import valid as valid

# Each name is imported on first use, so that only the strategies need hypothesis.
_HOMES = {
    "AuditReport": "_audit.report",
    "Reply": "_scripted.reply",
    "Sample": "_damage.samples",
    "ScriptedModel": "_scripted.server",
    "audit": "_audit.replay",
    "damaged": "_strategies",
    "invalid": "_strategies",
    "valid": "_strategies",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return list(__all__)
