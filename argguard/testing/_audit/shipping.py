"""Getting the tools to a worker in another process."""

import pickle
import pkgutil
import sys
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from argguard._calls.declarations import Declarations
from argguard._pipeline.pipeline import Pipeline


class ShippedTools:
    """Declarations that travel pickled or, as those of functions must, by their Toolbox's name."""

    def __init__(self, declarations: Declarations, owner: object = None, home: str = "") -> None:
        self._declarations = declarations
        self._owner = owner
        self._home = home

    @cached_property
    def coercing(self) -> "ShippedTools":
        def coercing(old: Pipeline) -> Pipeline:
            return Pipeline(old.target, replace(old.options, coerce=True))

        declared = self._declarations.items()
        return ShippedTools(
            {name: replace(d, pipeline=coercing(d.pipeline)) for name, d in declared}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._parcel

    @cached_property
    def _parcel(self) -> tuple[Any, ...]:
        try:
            return _unpickled, (pickle.dumps(self._declarations),)
        except (pickle.PicklingError, AttributeError, TypeError):
            if home := self._home or _home_of(self._owner):
                return _imported, (home,)
        raise TypeError(
            "these tools cannot be sent to another process: "
            "define the Toolbox at the top level of a module"
        )


def _home_of(owner: object) -> str | None:
    homes = [
        f"{module_name}:{name}"
        for module_name, module in list(sys.modules.items())
        for name, value in list(getattr(module, "__dict__", {}).items())
        if value is owner and owner is not None
    ]
    # A worker on another machine has no copy of the script.
    return min(homes, key=lambda home: home.startswith("__"), default=None)


@lru_cache(maxsize=4)
def _unpickled(pickled: bytes) -> ShippedTools:
    return ShippedTools(pickle.loads(pickled))


@lru_cache(maxsize=4)
def _imported(home: str) -> ShippedTools:
    return ShippedTools(pkgutil.resolve_name(home)._declarations, home=home)
