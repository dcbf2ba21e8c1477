"""The speed of `parse` beside validators and other repairers, and of `import argguard`."""

import importlib
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

import json_repair
import jsonschema
import jsonschema_rs
import repairjson
from pydantic import BaseModel, ConfigDict, Field, create_model

import argguard
from argguard._pipeline.strict import suspect_strings
from argguard._pipeline.strict.parsing import parse_strictly
from tests.support.case_files import OUTSIDE, ROOT, outside_cases
from tests.support.corpus import installed_files, shuffled, sources
from tests.support.measure import best_times, peak_memory, print_table


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: int = Field(ge=0)
    sku: str = Field(min_length=4)
    name: str
    price: float
    in_stock: bool
    note: str | None


class Records(BaseModel):
    model_config = ConfigDict(extra="forbid")
    records: list[Record]


class Text(BaseModel):
    model_config = ConfigDict(extra="forbid")
    path: str
    content: str


def records(size):
    rows = [
        {
            "id": number,
            "sku": f"SKU-{number:04}",
            "name": f"Item {number}",
            "price": number * 0.25 + 1.25,  # One in four is whole, which costs a second look.
            "in_stock": number % 3 == 0,
            "note": None if number % 2 else "fragile",
        }
        for number in range(max(size // 100, 1))
    ]
    return Records, {"records": rows}


def text(size):
    source = "".join(source for source in sources()[:40] if "\f" not in source)
    return Text, {"content": source[5000 : 5000 + (size - 30) * 97 // 100], "path": "my file.py"}


SIZES = {"100 B": 100, "1 kB": 1000, "10 kB": 10_000, "50 kB": 50_000}

# On a busy machine, only a short round runs without another process in between.
SHORT_ROUNDS = {"rounds": 100, "seconds": 0.0005}
LAST_RELEASE = "9dc0c3a"


def inputs():
    return {
        f"{label} {make.__name__}": make(size)
        for make in (records, text)
        for label, size in SIZES.items()
    }


def at_the_middle(raw, old, new):
    """`raw` with one replacement, as near after its middle as `old` stands."""
    index = max(raw.find(old, len(raw) // 2), 0) or raw.rindex(old)
    return raw[:index] + new + raw[index + len(old) :]


def before_a_key(value, gap):
    key = '"name"' if "records" in value else '"path"'
    return at_the_middle(json.dumps(value), f", {key}", gap + key)


def with_inner_quotes(value):
    old, new = ('"Item ', '"An "old" item ') if "records" in value else ('"my ', '"my "old" ')
    return at_the_middle(json.dumps(value), old, new)


def with_bare_keys(value):
    keys = "|".join([*Record.model_fields, *Records.model_fields, *Text.model_fields])
    return re.sub(rf'(?<=[{{ ])"({keys})":', r"\1:", json.dumps(value))


WRAPPED = {
    "fence": lambda value: f"```json\n{json.dumps(value)}\n```",
    "prose": lambda value: f"Sure, here it is:\n{json.dumps(value)}\nTell me if you need more.",
    "think block": lambda value: f"<think>\nThe user wants it.\n</think>\n\n{json.dumps(value)}",
}
BROKEN = {
    "comment": lambda value: before_a_key(value, ", /* checked */ "),
    "missing comma": lambda value: before_a_key(value, " "),
    "inner quotes": with_inner_quotes,
    "bare keys": with_bare_keys,
    "Python literal": repr,
}


def clean_times(model, value):
    raw = json.dumps(value)
    guard, schema = argguard.Guard(model), model.model_json_schema()
    by_schema, peer = argguard.Guard(schema), jsonschema.Draft202012Validator(schema)
    assert guard.parse(raw) == model(**value) and by_schema.parse(raw) == value
    return best_times(
        {
            "pydantic": lambda: model.model_validate_json(raw, strict=True),
            "guard": lambda: guard.parse(raw),
            "parse": lambda: argguard.parse(raw, model),
            "schema": lambda: by_schema.parse(raw),
            "jsonschema": lambda: peer.validate(json.loads(raw)),
        },
        **SHORT_ROUNDS,
    )


def print_steps(cases):
    """The compiled steps of a clean `parse`. The rest is Python: calls, and a walk for floats."""
    rows = []
    for label, (model, value) in cases.items():
        times = step_times(model, value)
        pydantic, whole = times.pop("pydantic"), times.pop("all")
        shares = [*times.values(), whole - sum(times.values()), whole]
        rows.append([label, *(f"{share / pydantic:.2f}" for share in shares)])
    header = ["", "strict parse", "suspect strings", "schema", "building", "the rest", "all"]
    print_table("Steps of clean input, over strict pydantic", header, rows)


def step_times(model, value):
    raw, guard = json.dumps(value), argguard.Guard(model)
    encoded, by_schema = raw.encode(), jsonschema_rs.validator_for(guard.schema)
    may_be_suspect = "\\" in raw or "<" in raw
    steps = {
        "strict parse": lambda: parse_strictly(encoded),
        "suspect strings": lambda: may_be_suspect and suspect_strings.has_any(value),
        "schema": lambda: by_schema.is_valid(value),
        "building": lambda: model.__pydantic_validator__.validate_python(value),
        "pydantic": lambda: model.model_validate_json(raw, strict=True),
        "all": lambda: guard.parse(raw),
    }
    return best_times(steps, **SHORT_ROUNDS)


def leniently(function):
    """A peer that fails is timed all the same."""
    try:
        return function()
    except ValueError:
        return None


def damage_times(model, value, damage):
    """Every repairer is followed by pydantic, as argguard's own result is."""
    raw, clean, guard = damage(value), json.dumps(value), argguard.Guard(model)
    meant = value if damage is not with_inner_quotes else json.loads(raw.replace('"old"', "'old'"))
    assert guard.parse(raw.replace('"old"', "'old'")) == model(**meant) and guard.check(raw).repairs
    return best_times(
        {
            "guard": lambda: guard.parse(raw),
            "clean": lambda: guard.parse(clean),
            "json_repair": lambda: leniently(lambda: model.model_validate(json_repair.loads(raw))),
            "repairjson": lambda: leniently(
                lambda: model.model_validate_json(repairjson.repair(raw))
            ),
        },
        rounds=15,
        seconds=0.002,
    )


def print_damage(cases):
    header = ["", *cases, "geometric mean"]
    times = {
        kind: [damage_times(*case, damage) for case in cases.values()]
        for kind, damage in (WRAPPED | BROKEN).items()
    }
    for title, slower, faster in (
        ("Cost, over the clean text", "guard", "clean"),
        ("Speed-up over json_repair", "json_repair", "guard"),
        ("Speed-up over repairjson", "repairjson", "guard"),
    ):
        rows = [ratio_row(kind, each, slower, faster) for kind, each in times.items()]
        for label, kinds in (("all wrapped", WRAPPED), ("all broken", BROKEN)):
            ratios = (one[slower] / one[faster] for kind in kinds for one in times[kind])
            rows.append([label, *[""] * len(cases), f"{geometric_mean(ratios):.3g}"])
        print_table(title, header, rows)
    kinds = ("comment", "missing comma", "inner quotes")
    one_fault = [damage_times(*records(60_000), BROKEN[kind]) for kind in kinds]
    row = ratio_row("cost, over the clean text", one_fault, "guard", "clean")
    print_table("One fault in 600 records", ["", *kinds, "geometric mean"], [row])


def print_real_replies():
    """The natural mix, with refusals. The peers only repair, and argguard validates too."""
    cases = outside_cases("real_sample")
    guard, raws = argguard.Guard(cases[0]["schema"]), [case["raw"] for case in cases]
    readers = {"argguard": guard.check, "json_repair": json_repair.loads}
    readers["repairjson"] = lambda raw: leniently(lambda: json.loads(repairjson.repair(raw)))
    times = best_times({n: lambda read=read: [*map(read, raws)] for n, read in readers.items()}, 3)
    rows = [
        [name, f"{time / len(raws) * 1e6:.0f}", f"{time / times['argguard']:.2g}"]
        for name, time in times.items()
    ]
    print_table(f"{len(raws)} real replies", ["", "µs a reply", "over argguard"], rows)


def import_last_release(folder):
    """The package under another name, so that one process can time both."""
    archive = subprocess.check_output(["git", "archive", LAST_RELEASE, "argguard"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for file in filter(tarfile.TarInfo.isfile, files):
            path = Path(folder, file.name.replace("argguard", "released"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files.extractfile(file).read().replace(b"argguard", b"released"))
    sys.path.append(folder)
    return importlib.import_module("released")


def times_beside(released, target, raws, rounds):
    def reader(package):
        check = package.Guard(target).check
        return lambda: [*map(check, raws)]

    return best_times({"now": reader(argguard), "released": reader(released)}, rounds, 0.0005)


def print_beside_last_release(cases):
    with tempfile.TemporaryDirectory() as folder:
        released = import_last_release(folder)
        clean = [times_beside(released, m, [json.dumps(v)], 100) for m, v in cases.values()]
        row = ratio_row("clean input", clean, "now", "released")
        print_table(f"Time over that of {LAST_RELEASE}", ["", *cases, "geometric mean"], [row])
        if not OUTSIDE.exists():
            return
        real, total = outside_cases("real_sample"), Counter()
        for start in range(0, len(real), 25):
            raws = [case["raw"] for case in real[start : start + 25]]
            total.update(times_beside(released, real[0]["schema"], raws, 10))
        print(
            f"\n{len(real)} real replies take {total['now'] / total['released']:.2f} of its time."
        )


def memory_ratios(model, value):
    guard, clean = argguard.Guard(model.model_json_schema()), json.dumps(value)
    baseline = peak_memory(lambda: json.loads(clean))
    texts = (clean, repr(value), BROKEN["comment"](value))
    assert all(guard.parse(raw) == value for raw in texts)
    return [f"{peak_memory(lambda raw=raw: guard.parse(raw)) / baseline:.1f}" for raw in texts]


def ratio_row(label, times, slower, faster):
    ratios = [each[slower] / each[faster] for each in times]
    return [label, *(f"{ratio:.3g}" for ratio in [*ratios, geometric_mean(ratios)])]


def define_model():
    """A model of 27 classes, like the list of actions that some agents make anew at each step."""
    fields = {"index": (int, Field(ge=0)), "text": (str, ""), "tags": (list[str], [])}
    actions = {f"action_{n}": (create_model(f"A{n}", **fields) | None, None) for n in range(25)}
    step = create_model("Step", **actions)
    return create_model("Plan", goal=(str, ...), steps=(list[step], ...))


def print_compiling():
    def timed(function, *arguments):
        started = time.process_time()
        return function(*arguments), time.process_time() - started

    defined = [timed(define_model) for _ in range(20)]
    defining = min(seconds for _, seconds in defined)
    compiling = min(timed(argguard.Guard, model)[1] for model, _ in defined)
    rows = [["pydantic defines it", defining], ["argguard compiles it", compiling]]
    rows = [[name, f"{seconds * 1000:.1f}", f"{seconds / defining:.2f}"] for name, seconds in rows]
    print_table("A model of 27 classes", ["", "ms", "over pydantic"], rows)


FIRST_USE = {
    "import pydantic and define a model": "import pydantic\nclass M(pydantic.BaseModel): a: int",
    "then the import and a clean `parse`": "import argguard; argguard.parse('{\"a\": 1}', M)",
    "then a repair": "argguard.parse('Sure: {a: 1, /* b */}', M)",
    "then an error": "argguard.check('{\"a\": true}', M).error.to_text()",
}


def print_first_use():
    """Each step's CPU time in a new process, the best of seven."""
    timed = "t = time.process_time()\n{}\nprint(time.process_time() - t)\n"
    program = "import time\n" + "".join(map(timed.format, FIRST_USE.values()))
    with tempfile.TemporaryDirectory() as cache:
        # The first run stores the bytecode, as an installer does, whatever the environment says.
        command = [sys.executable, "-E", "-X", f"pycache_prefix={cache}", "-c", program]
        runs = [subprocess.check_output(command).split() for _ in range(8)]
    best = [min(map(float, step)) for step in zip(*runs, strict=True)]
    rows = [*zip(FIRST_USE, best, strict=True), ("all three", sum(best[1:]))]
    rows = [[name, f"{seconds * 1000:.0f}", f"{seconds / best[0]:.2f}"] for name, seconds in rows]
    print_table("First use", ["", "ms", "over pydantic"], rows)


def print_worst_source_file():
    """Valid JSON that holds a real file of 10 kB or more."""
    guard = argguard.Guard(Text)

    def cost(source, rounds):
        raw = json.dumps({"path": "a", "content": source})
        readers = {
            "argguard": lambda: guard.check(raw),
            "pydantic": lambda: Text.model_validate_json(raw, strict=True),
        }
        times = best_times(readers, rounds, seconds=0)
        return times["argguard"] / times["pydantic"]

    def worst(costs):
        """The dearest few are measured again, since noise makes most of them."""
        return f"{max(cost(text, 25) for _, text in costs[-20:]):.2f}" if costs else "-"

    rows = []
    sets = installed_files()
    sets["Python, with its lines shuffled"] = list(map(shuffled, sets["Python"]))
    for kind, texts in sets.items():
        accepted, refused = [], []
        for measured in sorted((cost(text, 2), text) for text in texts if len(text) >= 10_000):
            is_accepted = guard.check({"path": "a", "content": measured[1]}).ok
            (accepted if is_accepted else refused).append(measured)
        median = f"{accepted[len(accepted) // 2][0]:.2f}"
        rows.append([kind, len(accepted), median, worst(accepted), len(refused), worst(refused)])
    header = ["", "accepted", "median", "worst", "refused", "worst of those"]
    print_table("Real files, over strict pydantic", header, rows)


def main():
    cases = inputs()
    header = ["", *cases, "geometric mean"]
    clean = [clean_times(*case) for case in cases.values()]
    rows = [
        ["`Guard(Model).parse`, µs", *(f"{times['guard'] * 1e6:.1f}" for times in clean), ""],
        ratio_row("cost, over strict `model_validate_json`", clean, "guard", "pydantic"),
        ratio_row("cost of `parse(raw, Model)`, over a `Guard`", clean, "parse", "guard"),
        ratio_row("speed-up over `json.loads` + jsonschema", clean, "jsonschema", "schema"),
    ]
    print_table("Clean input", header, rows)
    print_steps(cases)
    print_damage(cases)
    if OUTSIDE.exists():
        print_real_replies()
    print_beside_last_release(cases)
    rows = [[f"1 MB {make.__name__}", *memory_ratios(*make(10**6))] for make in (records, text)]
    print_table("Peak memory over `json.loads`", ["", "clean", "Python literal", "comment"], rows)
    print_worst_source_file()
    print_first_use()
    print_compiling()


if __name__ == "__main__":
    main()
