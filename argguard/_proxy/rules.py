"""All the ways in which the gateway treats a reply otherwise than a transport does."""

from collections.abc import Callable
from dataclasses import dataclass

from argguard._providers.json_data import Json


@dataclass(frozen=True, slots=True, kw_only=True)
class ProxyRules:
    """The defaults are a transport's, whose user wrote the tools and can handle an error.

    The gateway serves clients whose authors know nothing of it.
    """

    # An unknown key that the tool's own schema allows is asked about once, and may then stay.
    asks_once_about_keys: bool = False
    # A refused last attempt goes to the client all the same, if it is whole and strict JSON.
    forwards_refused: bool = False
    # Agents read the usage as the size of their context, so they need the last attempt's alone.
    adds_up_usage: bool = True
    # The log also gets each problem's place, and what each re-ask cost.
    logs_details: bool = False
    # It is given a record of each call as the model wrote it.
    journal: Callable[[Json], None] | None = None
