"""Turning a reply whose calls leaked into its text into the one its server should have sent."""

from collections.abc import Mapping

from argguard._calls.declarations import Declarations
from argguard._providers.promotion.chat import ChatPromoter
from argguard._providers.promotion.messages import MessagesPromoter
from argguard._providers.promotion.promoter import Promoter
from argguard._providers.promotion.responses import ResponsesPromoter

__all__ = ["PROMOTERS", "Promoter", "promoter_for"]

PROMOTERS: dict[str, type[Promoter]] = {
    "openai": ChatPromoter,
    "responses": ResponsesPromoter,
    "anthropic": MessagesPromoter,
}


def promoter_for(
    api: str, request: Mapping[str, object], tools: Declarations, *, expects_json: bool
) -> Promoter | None:
    """None where the request allows no call, could not use this one, or wants several choices."""
    tools = _allowed(tools, request.get("tool_choice"))
    # A client of `functions` reads no `tool_calls`. A server that keeps the conversation would
    # refuse the result of a call that it knows only as text.
    is_unusable = request.get("functions") or request.get("conversation")
    if not tools or is_unusable or request.get("n") not in (None, 1):
        return None
    return PROMOTERS[api](tools, expects_json=expects_json)


def _allowed(tools: Declarations, choice: object) -> Declarations:
    """The tools that `tool_choice` leaves. A server holds native calls to it, but not text."""
    match choice:
        case "none" | {"type": "none"}:
            return {}
        case {"allowed_tools": {"tools": list(entries)}} | {"tools": list(entries)}:
            pass
        case {"name": _} | {"function": {"name": _}} | {"custom": _}:
            entries = [choice]
        case _:
            return tools
    named = set()
    for entry in entries:
        match entry:
            case {"function": {"name": str(name)}} | {"name": str(name)}:
                named.add(name)
    # In Responses, a tool in a namespace is declared as `namespace.name`, and chosen by either.
    return {name: tools[name] for name in tools if named & {name, *name.split(".")}}
