"""Which events of a stream go on at once, and which wait for the turn's verdict.

These wait, and so does all that comes after them:
- a call, and the end of the turn;
- text that may be the start of a leaked call;
- text that may repeat what the client has from an earlier attempt;
- a typed answer that does not start as JSON, and the end of any typed answer.
"""

import re
from collections import deque
from typing import NamedTuple

from argguard._calls.text.leaks import LeakWatcher
from argguard._providers.repetition import Repetition
from argguard._providers.turn import (
    CallPart,
    Decoded,
    Kind,
    OtherCall,
    Part,
    TextPart,
    Turn,
    TurnEvent,
)

# The first two characters, blanks aside, of `{"a"`, `{}`, `[{` or `[1`; not of `{'a'` or `[see`.
_STARTS_AS_JSON = re.compile(r'\{["}]|\[["{\[\]\d-]')
# Past this many waiting frames, further text is kept as text, which takes far less memory.
_MOST_FRAMES_OF_TEXT = 256
_LONGEST_JOINED_TEXT = 4096
_SHORT_DOUBT = 16  # Characters, as in a `<b` or a word that starts like the name of a tool.
_ABOUT_A_CALL = (Kind.ARGUMENTS, Kind.FOLLOWED, Kind.WITHDRAWN)


class Rest(NamedTuple):
    """What waited until the verdict."""

    content: list[Decoded]
    ending: list[Decoded]


class Holdback:
    """`watcher` is None where leaked calls are not looked for. `is_typed` holds a typed answer.

    `shown` is the text that the client has from the last attempt, if this turn is a re-ask.
    """

    def __init__(
        self,
        turn: Turn,
        watcher: LeakWatcher | None,
        *,
        is_typed: bool = False,
        may_go_live: bool = True,
        shown: str = "",
    ) -> None:
        self.is_answer_live = False  # Some of a typed answer has gone on, and cannot be changed.
        self._turn = turn
        self._watcher = watcher
        self._is_typed = is_typed
        self._may_go_live = may_go_live
        self._repetition = Repetition("" if is_typed else shown)
        self._answer_start = ""
        self._waiting: deque[Decoded] = deque()
        self._unwatched: list[str] = []  # Text that came together is searched in one piece.
        self._received = 0  # Characters of text.
        self.released = 0
        self._released_of: dict[Part, int] = {}

    @property
    def held_text(self) -> int:
        """How many characters of text wait."""
        return self._received - self.released

    def add(self, frame: Decoded) -> list[Decoded]:
        """Take a frame, and return those that must go on at once. `release` gives the others."""
        urgent = []
        can_go_as_it_came = bool(frame.raw and frame.events)
        for one in [frame] if can_go_as_it_came else _one_by_one(frame):
            for event in one.events:
                if event.text:
                    self._read_text(event)
            if self._is_urgent(one.events[0]):
                urgent.append(one)
            else:
                self._enqueue(one)
        if urgent or len(self._waiting) > _MOST_FRAMES_OF_TEXT // 2:
            return self.release() + urgent
        return []

    def release(self) -> list[Decoded]:
        """The frames that need wait no longer."""
        end_of_prose = self._end_of_prose()
        frames = []
        while self._waiting and all(map(self._may_go, self._waiting[0].events)):
            frame = self._waiting[0]
            length = sum(len(event.text) for event in frame.events)
            unsent_prose = end_of_prose - self.released
            if length <= unsent_prose:
                self._waiting.popleft()
            elif self._is_worth_splitting(frame, unsent_prose):
                frame, self._waiting[0] = _split(frame.events[0], unsent_prose)
            else:
                break
            frames += self._with_break(frame)
            self._note_released(frame)
        return frames

    def rest(self) -> Rest:
        """All that waited, with the turn's edits and calls. Call it once the turn is accepted."""
        turn = self._turn
        frames = [frame for frame in self._waiting if not _is_withdrawn_call(frame.events[0])]
        self._waiting.clear()
        self._repetition.cut_from(turn)
        if turn.calls or any(part.is_edited for part in turn.text_parts):
            frames = self._rewritten(frames)
        frames = [one for frame in frames for one in self._with_break(frame)]
        for place, frame in enumerate(frames):
            if frame.events[-1].kind is Kind.END:
                return Rest(frames[:place], frames[place:])
        return Rest(frames, [])

    def errors(self) -> list[Decoded]:
        """The server's own errors among what waits."""
        return [frame for frame in self._waiting if frame.events[0].kind is Kind.ERROR]

    def _with_break(self, frame: Decoded) -> list[Decoded]:
        for event in frame.events:
            if event.text and self._repetition.needs_break_before(event.text):
                return [Decoded([TurnEvent(Kind.BREAK, None, event.part)]), frame]
        return [frame]

    def _read_text(self, event: TurnEvent) -> None:
        self._received += len(event.text)
        if self._repetition.is_possible:
            self._repetition.feed(event.text)
        if self._watcher is not None:
            self._unwatched.append(event.text)
        if len(self._answer_start) < 2 and self._is_typed_answer(event.part):
            self._answer_start = (self._answer_start + "".join(event.text.split()))[:2]

    def _is_urgent(self, event: TurnEvent) -> bool:
        # An error about a malformed call waits, since the model may be asked again instead.
        if event.kind is Kind.ERROR:
            return self._turn.rejection is None
        return event.kind is Kind.PING

    def _enqueue(self, frame: Decoded) -> None:
        waiting = self._waiting
        if len(waiting) > _MOST_FRAMES_OF_TEXT and _is_only_text(frame):
            event, last = frame.events[0], waiting[-1].events[-1]
            is_joinable = last.kind is Kind.NEW_TEXT and last.part is event.part
            if is_joinable and len(last.text) < _LONGEST_JOINED_TEXT:
                last.text += event.text
                return
            frame = Decoded([TurnEvent(Kind.NEW_TEXT, event.payload, event.part, event.text)])
        waiting.append(frame)

    def _end_of_prose(self) -> int:
        """How many characters of the turn's text are surely no part of a leaked call."""
        if self._watcher is None:
            return self._received
        if self._unwatched:
            self._watcher.feed("".join(self._unwatched))
            self._unwatched = []
        return self._watcher.released

    def _is_worth_splitting(self, frame: Decoded, prose: int) -> bool:
        """Whether the first `prose` characters of a frame should go on without the rest of it.

        Most doubts end with the next frame, and then this one can go on whole.
        """
        if prose <= 0 or not _is_only_text(frame):
            return False
        return self.held_text - prose > _SHORT_DOUBT or bool(self._turn.calls)

    def _may_go(self, event: TurnEvent) -> bool:
        """Whether the event may go on. `release` still holds text that may be a leaked call."""
        part = event.part
        if event.kind in (Kind.CALL, Kind.END, Kind.ERROR):
            return False
        if not isinstance(part, TextPart):
            return not isinstance(part, OtherCall)
        if self._repetition.is_possible:
            return False
        if self._is_typed_answer(part) and not self._turn.calls:
            is_json = _STARTS_AS_JSON.match(self._answer_start) is not None
            return self._may_go_live and is_json and event.kind is not Kind.CLOSE
        if event.kind is Kind.OPEN and self._watcher is not None:
            # Until the part has some prose, it may turn out to hold nothing but a call.
            return self._watcher.released > self.released
        return True

    def _is_typed_answer(self, part: Part | None) -> bool:
        return self._is_typed and isinstance(part, TextPart) and not part.is_commentary

    def _note_released(self, frame: Decoded) -> None:
        for event in frame.events:
            if event.text and event.part is not None:
                self.released += len(event.text)
                before = self._released_of.get(event.part, 0)
                self._released_of[event.part] = before + len(event.text)
                self.is_answer_live |= self._is_typed_answer(event.part)

    def _rewritten(self, frames: list[Decoded]) -> list[Decoded]:
        """The waiting frames as the client gets them, with one event in each.

        First come the turn's parts, each in one run, with their text as it was edited. Then come
        the calls that were found in that text, and last the end of the turn.
        """
        singles = [single for frame in frames for single in _with_one_event_each(frame)]
        ending = [frame for frame in singles if frame.events[0].kind is Kind.END]
        content = [frame for frame in singles if frame.events[0].kind is not Kind.END]
        edited = [one for frame in _part_by_part(content) for one in self._edited(frame)]
        leaked = [call for call in self._turn.calls if call.reading is not None]
        promoted = [Decoded([TurnEvent(Kind.CALL, None, call)]) for call in leaked]
        return edited + promoted + ending

    def _edited(self, frame: Decoded) -> list[Decoded]:
        """The frame itself, or what takes its place if the text of its part was edited."""
        event = frame.events[0]
        part = event.part
        if not (isinstance(part, TextPart) and part.is_edited):
            return [frame]
        if not event.text:  # The encoder opens and closes an edited part itself.
            return []
        # The part's first frame gets all of the new text that is unsent, and later ones get none.
        text = part.pieces[0]
        unsent = text[self._released_of.get(part, 0) :]
        self._released_of[part] = len(text)
        return [Decoded([TurnEvent(Kind.NEW_TEXT, event.payload, part, unsent)])]


def _with_one_event_each(frame: Decoded) -> list[Decoded]:
    """A frame that has only one event stays as it is, and so keeps the server's own bytes."""
    if len(frame.events) == 1:
        return [frame]
    return [Decoded([event]) for event in frame.events]


def _part_by_part(frames: list[Decoded]) -> list[Decoded]:
    """Frames of one event each, in the order of their parts, which a server may interleave."""
    by_position: dict[int, list[Decoded]] = {}
    position = -1
    for frame in frames:
        part = frame.events[0].part
        if part is not None:  # An event of no part stays behind the one before it.
            position = part.position
        by_position.setdefault(position, []).append(frame)
    return [frame for position in sorted(by_position) for frame in by_position[position]]


def _one_by_one(frame: Decoded) -> list[Decoded]:
    """A frame without bytes of its own need not stay together. Only a call's start is queued."""
    return [Decoded([event]) for event in frame.events if event.kind not in _ABOUT_A_CALL]


def _is_withdrawn_call(event: TurnEvent) -> bool:
    return isinstance(event.part, CallPart) and event.part.is_withdrawn


def _is_only_text(frame: Decoded) -> bool:
    event = frame.events[0]
    is_text = event.kind in (Kind.CONTENT, Kind.NEW_TEXT) and bool(event.text)
    return is_text and len(frame.events) == 1


def _split(event: TurnEvent, length: int) -> tuple[Decoded, Decoded]:
    head = TurnEvent(Kind.NEW_TEXT, event.payload, event.part, event.text[:length])
    rest = TurnEvent(Kind.NEW_TEXT, None, event.part, event.text[length:])
    return Decoded([head]), Decoded([rest])
