"""argguard as a LangChain output parser."""

from typing import Any, TypeVar, Unpack, cast, overload

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import Generation
from pydantic import PrivateAttr

from argguard._calls.endings import Ending, ending_of
from argguard._loop.output import Output
from argguard._loop.wording import output_in_text
from argguard._pipeline.cache import pipeline_for
from argguard._pipeline.options import ParseOptions
from argguard.adapters._langchain import calls

T = TypeVar("T")


class GuardOutputParser(BaseOutputParser[T]):
    """Reads a reply as `target`: `prompt | model | GuardOutputParser(Person)`.

    It takes the target, `context` and options of `argguard.parse`. A refusal, also of a reply
    that was cut off, raises OutputParserException with the GuardError as its cause. In a stream
    it gives one value, at the end.
    """

    _output: Output = PrivateAttr()
    _target: Any = PrivateAttr()

    @overload
    def __init__(
        self, target: type[T], *, context: Any = None, **options: Unpack[ParseOptions]
    ) -> None: ...
    @overload
    def __init__(
        self: "GuardOutputParser[Any]",
        target: object = None,
        *,
        context: Any = None,
        **options: Unpack[ParseOptions],
    ) -> None: ...
    def __init__(
        self, target: object = None, *, context: Any = None, **options: Unpack[ParseOptions]
    ) -> None:
        super().__init__()
        self._output = Output(pipeline_for(target, options), context)
        self._target = target

    @property
    def OutputType(self) -> Any:
        """The target if it is a class, and Any otherwise."""
        return self._target if isinstance(self._target, type) else Any

    @property
    def _type(self) -> str:
        return "argguard"

    def get_format_instructions(self) -> str:
        """Text for the prompt that asks for the target's JSON Schema."""
        return output_in_text(self._output.shown_schema)

    def parse(self, text: str) -> T:
        """The value in `text`, or raises OutputParserException."""
        return self._read(text, "unstated")

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> T:
        """As `parse` for the first generation, whose stop reason counts too."""
        first = result[0]
        if isinstance(message := getattr(first, "message", None), AIMessage):
            return self._read(first.text, calls.ending_of(message))
        return self._read(first.text, ending_of((first.generation_info or {}).get("finish_reason")))

    def _read(self, text: str, ending: Ending) -> T:
        reading = self._output.read(text, ending)
        if (error := reading.error) is not None:
            raise OutputParserException(
                str(error), observation=error.to_text(), llm_output=text, send_to_llm=True
            ) from error
        return cast(T, reading.value)
