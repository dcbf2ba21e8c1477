"""A model that is asked again often starts with the same words, which the client has already."""

from argguard._providers.turn import Turn


class Repetition:
    """Follows a re-ask's text, to see if it starts with `shown`, that of an earlier attempt."""

    def __init__(self, shown: str) -> None:
        self._words = shown.strip()
        self._ends_in_blank = shown[-1:].isspace()
        self._matched = 0
        self._may_run_on = bool(shown) and not self._ends_in_blank
        self.is_possible = bool(self._words)

    def feed(self, text: str) -> None:
        if not self._matched:
            text = text.lstrip()
        expected = self._words[self._matched : self._matched + len(text)]
        self._matched += len(expected)
        self.is_possible &= text.startswith(expected)

    def needs_break_before(self, text: str) -> bool:
        """Take each text that goes to the client. Only the first can run into the earlier words."""
        may_run_on, self._may_run_on = self._may_run_on, False
        return may_run_on and not text[0].isspace()

    def cut_from(self, turn: Turn) -> None:
        """Take the repeated words out of the whole turn, none of whose text has gone on."""
        text = turn.text
        if not (self.is_possible and text.lstrip().startswith(self._words)):
            return
        self._may_run_on = False  # What is left continues those words.
        rest = text.lstrip().removeprefix(self._words)
        if self._ends_in_blank:
            rest = rest.lstrip()
        to_cut = len(text) - len(rest)
        for part in turn.text_parts:
            own = part.text
            part.edit(own[to_cut:])
            to_cut = max(to_cut - len(own), 0)
