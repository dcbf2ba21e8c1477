"""Checking the structured response of a LangChain agent, which LangChain has already parsed."""

from typing import Any

from langchain.agents.structured_output import (
    AutoStrategy,
    OutputToolBinding,
    ProviderStrategy,
    StructuredOutputError,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_core.messages import AIMessage, ToolMessage

from argguard._pipeline.errors import GuardError
from argguard._proxy.policy import CheckedCall, Policy

_RANDOM_NAME = "response_format_"  # LangChain's name for an untitled schema starts so.


class Answers:
    """The structured responses that one request allows."""

    def __init__(self, response_format: Any) -> None:
        self._format = response_format
        if not isinstance(response_format, ToolStrategy | ProviderStrategy | None):
            is_auto = isinstance(response_format, AutoStrategy)
            self._format = ToolStrategy(response_format.schema if is_auto else response_format)

    @property
    def text_spec(self) -> Any:
        """What an answer in the text has to fit. Only a single schema can be asked for so."""
        if isinstance(self._format, ProviderStrategy):
            return self._format.schema_spec
        return self._format.schema_specs[0]

    def tool_spec(self, name: str) -> Any:
        """What a call of this name has to fit, or None if it is no answer."""
        if not isinstance(self._format, ToolStrategy):
            return None
        specs = self._format.schema_specs
        for spec in specs:
            if spec.name == name:
                return spec
        # LangChain names an untitled schema anew each time, so our copy of it has another name.
        is_one_untitled = len(specs) == 1 and specs[0].name.startswith(_RANDOM_NAME)
        return specs[0] if is_one_untitled and _RANDOM_NAME in name else None

    def value(self, spec: Any, checked: CheckedCall, message: AIMessage) -> Any:
        """The checked answer as LangChain builds it. Raises LangChain's error for a refusal."""
        try:
            if checked.call.error:
                raise checked.call.error
            return OutputToolBinding.from_schema_spec(spec).parse(checked.data)
        except ValueError as error:
            raise StructuredOutputValidationError(checked.call.name, error, message) from error

    def accepted(self, value: Any, checked: CheckedCall) -> ToolMessage:
        content = self._format.tool_message_content or f"Returning structured response: {value}"
        return ToolMessage(content, tool_call_id=checked.call.id, name=checked.call.name)

    def refused(
        self, error: StructuredOutputError, checked: CheckedCall, policy: Policy
    ) -> ToolMessage:
        """The result that asks again, or raises `error` where `handle_errors` says so."""
        handling, source = self._format.handle_errors, getattr(error, "source", None)
        is_by_type = isinstance(handling, type | tuple)
        is_handled = isinstance(error, handling) if is_by_type else handling is not False
        if not is_handled:
            raise error
        if isinstance(handling, str):
            content = handling
        elif callable(handling) and not is_by_type:
            content = handling(error)
        elif isinstance(source, GuardError):
            content = policy.told(source)
        else:
            content = str(error)
        call = checked.call
        return ToolMessage(content, tool_call_id=call.id, name=call.name, status="error")
