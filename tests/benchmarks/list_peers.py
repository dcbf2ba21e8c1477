"""The contest of the `lists` benchmark. It runs beside the peers, and prints its rows as JSON."""

import json
import logging
import random
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import instructor
import json_repair
from pydantic import BaseModel, ValidationError

import argguard
from argguard.testing import Reply, ScriptedModel

LISTS, ITEMS = 20, 50
CHARACTERS_IN_A_TOKEN = 4
PROMPT = [{"role": "user", "content": "List the people."}]


class Person(BaseModel):
    name: str
    age: int
    town: str


class Writer:
    """A model with one list to write. It spoils an item only the first time that it writes it.

    One that `listens` sends what the last message asks for. Another always starts over, and is
    cut off only once, since it could otherwise never finish.
    """

    def __init__(self, seed, *, is_cut, spoils, listens=True):
        chance = random.Random(seed)
        self.people = [
            {"name": f"Person{n}", "age": chance.randint(1, 99), "town": "Upper Slaughter"}
            for n in range(ITEMS)
        ]
        size = len(json.dumps(self.people))
        self._limit = chance.randint(size // 5, size - 1) if is_cut else None
        self._to_spoil = {chance.choice(self.people)["name"]} if spoils else set()
        self._listens = listens
        self.requests = self.output_tokens = 0

    def answer(self, request):
        items = [self._as_written(person) for person in self._asked_for(request)]
        whole = json.dumps(self._wrapped(items, request))
        text = whole[: self._limit]
        self._to_spoil -= set(re.findall(r'(Person\d+)", "age": "unknown", [^}]*}', text))
        if not self._listens:
            self._limit = None
        self.requests += 1
        self.output_tokens += len(text) // CHARACTERS_IN_A_TOKEN
        return Reply(text, ending="normal" if text == whole else "cut_off")

    def _asked_for(self, request):
        note = str(request["messages"][-1]["content"])
        named = [int(number) for number in re.findall(r"Person(\d+)", note)]
        if self._listens and "come after" in note:
            return self.people[named[-1] + 1 :]
        if self._listens and "only these" in note:
            return [self.people[number] for number in dict.fromkeys(named)]
        return self.people

    def _as_written(self, person):
        return person | {"age": "unknown"} if person["name"] in self._to_spoil else person

    def _wrapped(self, items, request):
        """Each library shows the model the key under which it wants the list."""
        key = re.search(r'"(tasks|value)\\?"', json.dumps(request))
        return {key[1]: items} if key else items


def by_argguard(client):
    return argguard.extract_items(client, Person, PROMPT, model="m")


def by_instructor(client, **options):
    create = instructor.from_openai(client, mode=instructor.Mode.JSON).chat.completions.create
    messages = [dict(message) for message in PROMPT]
    return create(
        model="m", response_model=Iterable[Person], messages=messages, max_retries=2, **options
    )


def by_json_repair(client):
    text = client.chat.completions.create(model="m", messages=PROMPT).choices[0].message.content
    for item in json_repair.loads(text):
        with suppress(ValidationError):
            yield Person.model_validate(item)


WAYS = {
    "argguard": by_argguard,
    "Instructor": by_instructor,
    "Instructor, streamed": lambda client: by_instructor(client, stream=True),
    "json_repair": by_json_repair,
}
SCENARIOS = {
    "token limit": {"is_cut": True, "spoils": False},
    "one bad item": {"is_cut": False, "spoils": True},
    "both": {"is_cut": True, "spoils": True},
    "both; the model starts over": {"is_cut": True, "spoils": True, "listens": False},
}


def tally(way, scenario):
    counts = Counter()
    for seed in range(LISTS):
        writer, found = Writer(seed, **scenario), []
        server = ScriptedModel(writer.answer, chunk_size=40)
        with server, server.client() as client, suppress(Exception):
            for person in way(client):
                found.append(person.model_dump())
        right = sum(person in found for person in writer.people)
        counts.update(right=right, lost=ITEMS - right, wrong=len(found) - right)
        counts.update(requests=writer.requests, tokens=writer.output_tokens)
    return [counts[name] for name in ("right", "lost", "wrong", "requests", "tokens")]


def main():
    warnings.simplefilter("ignore")
    logging.disable()
    rows = [
        [title, name, *tally(way, scenario)]
        for title, scenario in SCENARIOS.items()
        for name, way in WAYS.items()
    ]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
