"""The verdict on a turn that should hold a typed answer, or a list of them."""

from dataclasses import replace

from argguard._calls.endings import is_readable
from argguard._calls.verdict import own_ending, verdicts_on_text
from argguard._loop.output import Output
from argguard._loop.result import error_of_last_turn
from argguard._pipeline.errors import GuardError, about_answer
from argguard._pipeline.items import ItemStream, ListReading
from argguard._pipeline.result import Reading
from argguard._pipeline.values import canonical
from argguard._providers.next_step import Cause, Decision, Expectation, next_step
from argguard._providers.turn import CallPart, Turn


def answer_in(turn: Turn, output: Output) -> Reading | None:
    """None if the turn ended so that nothing in it is an attempt at an answer."""
    if not is_readable(turn.ending):
        return None
    if turn.calls:
        return _only([_answer_in_call(call, turn, output) for call in turn.calls])
    if leaked := _leaked_answers(turn, output):
        return _only(leaked)
    return output.read(turn.answer, turn.ending)


def list_in(turn: Turn, output: Output, stream: ItemStream) -> ListReading | None:
    """As `answer_in`. `stream` has seen the answer's text, if it was streamed."""
    if not (is_readable(turn.ending) or turn.ending == "dropped"):
        return None
    is_cut = turn.ending in ("cut_off", "dropped")
    if not turn.calls:
        leaked = _leaked_arguments(turn, output)
        return stream.finish(turn.answer if leaked is None else leaked, is_cut=is_cut)
    call = turn.calls[0]
    if not output.is_answered_by(call.name):
        return ListReading.refused(_unknown_tool())
    if any(other.text != call.text for other in turn.calls):
        return ListReading.refused(_several_answers())
    return stream.finish(call.arguments, is_cut=is_cut or call.is_unfinished)


def step_after(turn: Turn, output: Output, refusal: GuardError | None) -> Decision:
    expected = Expectation(has_tools=output.mode == "tool", wants_typed_answer=True)
    return next_step(turn, refusal, expected)


def error_of(turn: Turn, output: Output, decision: Decision) -> GuardError:
    """Why the turn gave no answer. The error's `raw` is what the model wrote."""
    if decision.cause is Cause.REFUSED_CONTENT and decision.error is not None:
        error = decision.error
    elif decision.cause is Cause.MALFORMED_CALL:
        error = _refusal("syntax", "The provider discarded the answer as malformed.")
    elif turn.ending == "paused":
        error = _refusal("truncated", "The turn was paused before its answer.")
    else:
        error = error_of_last_turn(turn, decision)
    if error.raw is None:
        output.pipeline.report(error, written_answer(turn) or turn.text)
    return error


def written_answer(turn: Turn) -> str:
    return turn.calls[0].text if turn.calls else turn.answer


def _answer_in_call(call: CallPart, turn: Turn, output: Output) -> Reading:
    if not output.is_answered_by(call.name):
        return Reading.refused(_unknown_tool())
    sent = call.sent()
    # A whole call before the cut is no whole answer: the next may have corrected it.
    ending = own_ending(replace(sent, is_followed=False), turn.ending)
    return output.read("{}" if sent.is_blank else sent.arguments, ending)


def _leaked_answers(turn: Turn, output: Output) -> list[Reading]:
    """The answers in calls that the server left in the text."""
    if output.mode != "tool":
        return []
    answers = []
    for call in verdicts_on_text(turn.text, turn.ending, output):
        if call.name != output.name:
            continue
        if call.error and not call.arguments:
            answers.append(Reading.refused(about_answer(call.error)))
        else:
            answers.append(output.read(call.arguments, "normal"))
    return answers


def _leaked_arguments(turn: Turn, output: Output) -> object:
    """The arguments of the one readable call that the server left in the text, or None."""
    if output.mode != "tool":
        return None
    calls = verdicts_on_text(turn.text, turn.ending, output)
    if len(calls) == 1 and calls[0].name == output.name:
        return calls[0].arguments or None
    return None


def _only(answers: list[Reading]) -> Reading:
    """The one answer that these calls give, or a refusal if they differ."""
    for answer in answers:
        if answer.error is not None:
            return answer
    if len({canonical(answer.data) for answer in answers}) > 1:
        return Reading.refused(_several_answers())
    return answers[0]


def _unknown_tool() -> GuardError:
    return _refusal("unknown_tool", "This is no answer, and there is no such tool.")


def _several_answers() -> GuardError:
    return _refusal("ambiguous", "The reply holds several different answers. Give one.")


def _refusal(code: str, message: str) -> GuardError:
    return about_answer(GuardError(code, message))
