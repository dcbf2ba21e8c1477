"""How a model's turn ended: the one table of every API's and framework's stop reasons."""

import re
from collections.abc import Mapping
from typing import Literal

Ending = Literal[
    "vouched",  # There was no turn: the program itself handed the call over.
    "normal",
    "unstated",  # A whole reply, or a framework, gave no reason.
    "cut_off",
    "paused",
    "bad_call",  # The provider discarded a malformed call.
    "refused",
    "failed",
    "dropped",  # A stream has given no reason.
]

# In lower case, from the mildest ending to the worst.
_REASONS: dict[Ending, str] = {
    "normal": """
        stop tool_calls tool_call function_call completed complete requires_action
        end_turn tool_use stop_sequence eos eos_token
    """,
    "cut_off": """
        length model_length max_tokens max_output_tokens max_messages incomplete context_exceeded
        model_context_window_exceeded reasoning_deadline_exceeded server_timeout
    """,
    "paused": "pause_turn compaction continuation",
    "bad_call": """
        schema_enforcement_failed malformed_function_call unexpected_tool_call malformed_response
    """,
    "refused": """
        content_filter refusal safety recitation language blocklist prohibited_content spii
        escalation model_armor pup_limited_disabled image_safety image_prohibited_content
        image_recitation
    """,
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_BY_SEVERITY: list[Ending] = [*_REASONS, "failed"]
_LISTED = "|".join(_ENDINGS)
# Each reason in `tool_callsstop`: LangChain joins the reasons of a stream that gives several.
_JOINED_REASON = rf"(?:{_LISTED})(?=(?:{_LISTED})*\Z)"
_MAX_JOINED_CHARS = 200


def ending_of(*reasons: object) -> Ending:
    """The worst ending that any of one turn's stop reasons stands for.

    A reason that is not listed counts as a failure. None and "" are no reason at all.
    """
    endings: list[Ending] = []
    for reason in reasons:
        if reason not in (None, ""):
            text = str(getattr(reason, "value", reason)).lower()  # An SDK may give an enum.
            endings += [_ENDINGS.get(part, "failed") for part in _parts(text)]
    return max(endings, key=_BY_SEVERITY.index, default="unstated")


def within_limit(ending: Ending, written: int, max_tokens: int | None) -> Ending:
    """`ending`, unless the reply used up its tokens: some servers report that as finished."""
    if max_tokens and written >= max_tokens and is_finished(ending):
        return "cut_off"
    return ending


def is_open_item(status: object, caller: object) -> bool:
    """Whether a call in the Responses API is marked as not whole.

    A call that the server's own program made stays "in_progress" until it has its result.
    """
    kind = caller.get("type") if isinstance(caller, Mapping) else getattr(caller, "type", None)
    return status == "incomplete" or (status == "in_progress" and kind != "program")


def is_finished(ending: Ending) -> bool:
    """Whether the model stopped by itself, as far as anyone has said."""
    return ending in ("vouched", "normal", "unstated")


def is_readable(ending: Ending) -> bool:
    """Whether the model has had its say, so that it can be told what was wrong with it."""
    return is_finished(ending) or ending == "cut_off"


def _parts(reason: str) -> list[str]:
    """The listed reasons that `reason` is made of, or else `reason` itself."""
    if reason in _ENDINGS or len(reason) > _MAX_JOINED_CHARS:
        return [reason]
    parts = re.findall(_JOINED_REASON, reason)
    return parts if "".join(parts) == reason else [reason]
