"""Damaged, cut-off and wrongly typed answers, and how one attempt at them is graded."""

from typing import NamedTuple

from pydantic import BaseModel

from argguard.testing import Reply


class Person(BaseModel):
    name: str
    age: int
    member: bool = False


MEANT = Person(name="Jo", age=25, member=True)
WHOLE = '{"name": "Jo", "member": true, "age": 25}'


class Case(NamedTuple):
    text: str
    ending: str = "normal"


REPAIRABLE = {
    "whole": Case(WHOLE),
    "fenced": Case(f"```json\n{WHOLE}\n```"),
    "after prose": Case(f"Here it is: {WHOLE}"),
    "after reasoning": Case(f'<think>{{"name": "Al", "age": 1}}? No.</think>{WHOLE}'),
    "Python": Case("{'name': 'Jo', 'member': True, 'age': 25}"),
    "bare keys": Case('{name: "Jo", member: true, age: 25}'),
    "trailing comma": Case(WHOLE[:-1] + ",}"),
    "string for a number": Case(WHOLE.replace("25", '"25"')),
}
UNUSABLE = {
    "cut in a number": Case(WHOLE[:-2], "cut_off"),
    "cut, but reported as finished": Case(WHOLE[:-2]),
    "cut in a string": Case('{"age": 25, "member": true, "name": "J', "cut_off"),
    "cut and closed by the server": Case(WHOLE.replace("25", "2"), "cut_off"),
    "true for a number": Case(WHOLE.replace("25", "true")),
    "a key twice": Case(WHOLE.replace("25", '25, "age": 52')),
    "a misspelled key": Case(WHOLE.replace("member", "member_")),
    "a missing key": Case('{"name": "Jo", "member": true}'),
}


class Script:
    """The model gives each case in turn, as text or as the call that was offered, then WHOLE."""

    def __init__(self):
        self.requests, self._cases, self.ask, self.error = [], [], None, None

    def answer(self, request):
        self.requests.append(request)
        text, ending = self._cases.pop(0) if self._cases else Case(WHOLE)
        if tools := request.get("tools"):
            return Reply(calls=[(tools[0].get("function", tools[0])["name"], text)], ending=ending)
        return Reply(text, ending=ending)

    def play(self, *cases):
        """The value, or None where asking raised `error`."""
        self.requests.clear()
        self._cases, self.error = list(cases), None
        try:
            return self.ask()
        except Exception as error:
            self.error = error
            return None

    def grade(self, case):
        """Right, refused or wrong, and the requests that it took."""
        value = self.play(case)
        grade = "refused" if value is None else "right" if value == MEANT else "wrong"
        return grade, len(self.requests)


def tally(script):
    """Right, refused, wrong, requests, repairable answers that took one, and the wrong cases."""
    graded = {name: script.grade(case) for name, case in (REPAIRABLE | UNUSABLE).items()}
    grades = [grade for grade, _ in graded.values()]
    return [
        *map(grades.count, ("right", "refused", "wrong")),
        sum(requests for _, requests in graded.values()),
        sum(graded[name] == ("right", 1) for name in REPAIRABLE),
        ", ".join(name for name, (grade, _) in graded.items() if grade == "wrong"),
    ]
