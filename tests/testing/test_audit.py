import gzip
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import argguard as package
from argguard.testing import audit
from argguard.testing._audit import batches
from docs.examples.warehouse import box
from tests.support.measure import peak_memory
from tests.support.schemas import array, obj
from tests.testing.commands import LOG, WAREHOUSE, argguard, write_log

ARGUMENTS = '{"sku": "A-1",}'
CALLS = [{"function": {"name": "stock", "arguments": ARGUMENTS}}]
CHAT = {"choices": [{"message": {"tool_calls": CALLS}, "finish_reason": "tool_calls"}]}
TEXT = f'<tool_call>{{"name": "stock", "arguments": {ARGUMENTS}}}</tool_call>'
BLOCKS = {"content": [{"type": "tool_use", "name": "stock", "input": {"sku": "A-1"}}]}
PART = {"function_call": {"name": "stock", "args": {"sku": "A-1"}}}
OLLAMA_FUNCTION = {"name": "stock", "arguments": {"sku": "A-1"}}
SHAPES = {
    "chat": (CHAT, "repaired"),
    "chat without its reason": ({"choices": [{"message": {"tool_calls": CALLS}}]}, "refused"),
    "a call left in the text": (
        {"choices": [{"message": {"content": TEXT}, "finish_reason": "stop"}]},
        "repaired",
    ),
    "completion": ({"choices": [{"text": TEXT, "finish_reason": "stop"}]}, "repaired"),
    "cut-off completion": ({"choices": [{"text": TEXT, "finish_reason": "length"}]}, "refused"),
    "message": ({"role": "assistant", "tool_calls": CALLS}, "repaired"),
    "flat message": ({"tool_calls": [{"name": "stock", "args": {"sku": "A-1"}}]}, "clean"),
    "prompt and response": ({"text": "Any A-1?", "response": CHAT}, "repaired"),
    "batch": ({"response": {"status_code": 200, "body": CHAT}, "error": None}, "repaired"),
    "responses": ({"output": [{"type": "function_call", **CALLS[0]["function"]}]}, "repaired"),
    "anthropic": ({**BLOCKS, "stop_reason": "tool_use"}, "clean"),
    "ollama": (
        {"message": {"tool_calls": [{"function": OLLAMA_FUNCTION}]}, "done": True},
        "clean",
    ),
    "anthropic cut off": ({**BLOCKS, "stop_reason": "max_tokens"}, "refused"),
    "anthropic batch": ({"result": {"type": "succeeded", "message": BLOCKS}}, "clean"),
    "gemini": ({"candidates": [{"content": {"parts": [PART]}}]}, "clean"),
    "gemini's bad call": ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "refused"),
    "call": ({"tool": "stock", "arguments": ARGUMENTS}, "repaired"),
    "parsed call": ({"name": "stock", "arguments": {"sku": "A-1"}}, "clean"),
    "second choice alone": ({"choices": [CHAT["choices"][0] | {"index": 1}]}, "repaired"),
    "response as text": ({"response": json.dumps(CHAT)}, "repaired"),
    "LangChain's invalid call": (
        {"tool_calls": [], "invalid_tool_calls": [{"name": "stock", "args": ARGUMENTS}]},
        "repaired",
    ),
    "responses message": ({"content": [{"type": "output_text", "text": TEXT}]}, "repaired"),
    "text": ({"text": TEXT}, "repaired"),
    "string": (TEXT, "repaired"),
}


def command(*arguments, **options):
    return argguard("audit", "--tools", WAREHOUSE, *arguments, **options)


@pytest.mark.parametrize(("record", "verdict"), SHAPES.values(), ids=list(SHAPES))
def test_each_shape_of_line(tmp_path, record, verdict):
    report = audit(write_log(tmp_path / "log", [record]), box)

    assert (report.calls, getattr(report, verdict), report.unreadable) == (1, 1, 0)
    assert report.already_decoded == ('"sku": "A-1"}' in json.dumps(record))


def test_the_sample_log():
    report = audit(LOG, box)

    assert (report.clean, report.repaired, report.refused, report.without_call) == (11, 4, 5, 1)
    assert (report.accepted_rate, report.rescued_by_coerce) == (0.75, 2)
    worst = report.by_model_and_tool[0]
    assert (worst["model"], worst["tool"], worst["refused_rate"]) == ("small-model", "ship", 0.6)
    fields = [(row["field"], row["fault"], row["refused_rate"]) for row in report.by_field]
    assert fields == [("/quantity", "type", 0.2), ("/sku", "pattern", 0.1)]
    assert audit(LOG, box.declarations(), coerce=True).refused == 3


SAVED = {
    "bom.jsonl": lambda data: b"\xef\xbb\xbf" + data,
    "joined.jsonl": lambda data: data.replace(b"\n", b"\n\xef\xbb\xbf"),
    "crlf.jsonl": lambda data: data.replace(b"\n", b"\r\n"),
    "cr.jsonl": lambda data: data.replace(b"\n", b"\r"),
    "blank.jsonl": lambda data: b"\n" + data.replace(b"\n", b"\n \t\n"),
    "unended.jsonl": bytes.rstrip,
    "log.jsonl.GZ": gzip.compress,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_log_as_people_save_it(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name](LOG.read_bytes()))

    assert audit(tmp_path / name, box) == audit(LOG, box)


def test_unreadable_lines_are_counted_and_named(tmp_path):
    bad = {
        b'{"tool": "sto': "not JSON",
        b'"caf\xe9"': "not UTF-8",
        b"[1]": "not a response, a call or text",
        b'{"error": {"message": "overloaded"}}': "a provider's error",
        b'{"choices": [{"delta": {}}]}': "a piece of a stream",
        b'{"type": "response.output_text.done", "text": "a"}': "a piece of a stream",
        b'{"content": [{"toolUse": {}}]}': "calls in an unknown shape",
        b'{"choices": [5]}': "a failed or malformed response",
        b"[" * 100_000: "not JSON",
        b"x" * (batches.MAX_LINE_BYTES + 9): "longer than 16 MiB",
    }
    (log := tmp_path / "log").write_bytes(b"\n".join([b"", *bad, LOG.read_bytes(), *[b"?"] * 200]))
    report = audit(log, box)

    named = [(line["line"], line["reason"]) for line in report.unreadable_lines]
    assert named[: len(bad)] == list(enumerate(bad.values(), 2))
    assert (report.unreadable, len(named), report.calls) == (210, 100, 20)
    assert f"{log}:3: not UTF-8" in command(log).stdout


def test_no_depth_of_parsed_arguments_stops_it(tmp_path):
    nested = ("[" * depth + "]" * depth for depth in range(850, 1010))
    lines = (f'{{"tool": "stock", "arguments": {{"sku": {value}}}}}\n' for value in nested)
    (log := tmp_path / "log").write_text("".join(lines))
    report = audit(log, box, export=tmp_path / "cases", show_values=True)

    assert report.refused + report.unreadable == 160


def test_values_appear_only_on_request(tmp_path):
    labels = {"type": "object", "additionalProperties": {"type": "integer"}}
    tools = [{"name": "a", "parameters": obj(rows=array(obj(n="integer")), labels=labels)}]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    written = [
        {"rows": [{"n": 1}, {"n": "SECRET"}]},
        {"labels": {"SECRET": "x"}},
        {"SECRET@example.com": 1},
        {"rowz": "SECRET"},
        "{rows: SECRET}",
    ]
    records = [{"tool": "a", "arguments": arguments} for arguments in written]
    log = write_log(
        tmp_path / "log", [*records, {"tool": "a(x='SECRET')", "arguments": ""}, ["SECRET"]]
    )
    run = ("audit", log, "--tools", tmp_path / "tools.json", "--html", tmp_path / "page")

    shown = argguard(*run).stdout + argguard(*run, "--json").stdout
    assert "SECRET" not in shown + (tmp_path / "page").read_text("utf-8")
    fields = {row["field"] for row in audit(log, tools).by_field}
    assert fields == {"/rows/*/n", "/labels/*", "/*", "/rowz"}
    assert "SECRET" in argguard(*run, "--show-values").stdout


def test_exported_cases_fail_again_and_pass_once_fixed(tmp_path):
    log = write_log(tmp_path / "log", [record for record, _ in SHAPES.values()])
    first = audit([LOG, log], box, export=(path := tmp_path / "cases.jsonl"))
    again = audit(path, box)
    cases = [json.loads(line) for line in path.read_text().splitlines()]

    assert again.calls == again.refused == first.refused == len(cases) == 9
    assert (cases[1]["source"], cases[1]["error"]["code"]) == (f"{LOG}:17", "invalid")
    assert audit(path, box.declarations(), coerce=True).repaired == first.rescued_by_coerce


def made_up(count):
    for n in range(count):
        yield {"model": f"m{n}", "tool": f"t{n}" if n % 2 else "stock", "arguments": {f"k{n}": 1}}


def test_made_up_names_neither_take_memory_nor_hide_real_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_LINES", 100)
    monkeypatch.setattr("argguard.testing._audit.report._MOST_ROWS", 50)
    real = {"tool": "ship", "arguments": {"order": 1, "sku": "A-1", "quantity": 0}}
    small = write_log(tmp_path / "small", [*made_up(400), real])
    large = write_log(tmp_path / "large", made_up(1600))
    report = audit(small, box)

    assert sum(row["calls"] for row in report.by_model) == report.calls == 401
    assert (report.by_tool[1]["tool"], len(report.by_model)) == ("(other)", 51)
    assert ("ship", "/quantity") in [(row["tool"], row["field"]) for row in report.by_field]
    assert peak_memory(lambda: audit(large, box)) < 1.2 * peak_memory(lambda: audit(small, box))


def spawning():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("executor", [ThreadPoolExecutor, spawning])
def test_an_executor_changes_nothing(tmp_path, monkeypatch, executor):
    monkeypatch.setattr(batches, "_BATCH_LINES", 3)
    (log := tmp_path / "log").write_bytes((LOG.read_bytes() + b"?\n") * 6)
    with executor() as pool:
        for tools in (box, box.declarations()):
            alone = audit(log, tools, show_values=True, export=tmp_path / "a")
            assert (
                audit(log, tools, executor=pool, show_values=True, export=tmp_path / "b") == alone
            )
            assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


def test_a_local_toolbox_cannot_reach_another_process():
    local = package.Toolbox()

    @local.tool
    def stock(sku: str): ...

    with spawning() as pool, pytest.raises(TypeError, match="top level of a module"):
        audit(LOG, local, executor=pool)


def test_the_command_takes_jobs_and_standard_input():
    result = command("-", "--jobs", 2, "--json", input=LOG.read_bytes())

    assert json.loads(result.stdout) == audit(LOG, box).to_dict()


@pytest.mark.parametrize(
    ("rate", "code"), [("75", 0), ("0.75", 0), ("1%", 0), ("75.1%", 1), ("1", 1), ("most", 2)]
)
def test_fail_under(rate, code):
    assert command(LOG, "--fail-under", rate).exit_code == code


def test_every_choice_counts(tmp_path):
    bad = {"index": 1, "message": {"tool_calls": [{"function": {"name": "stock"}}]}}
    report = audit(write_log(tmp_path / "log", [{"choices": [*CHAT["choices"], bad]}]), box)

    assert (report.repaired, report.refused) == (1, 1)


def test_unreadable_lines_count_against_the_rate(tmp_path):
    log = write_log(tmp_path / "log", [CHAT, [1]])

    assert [command(log, "--fail-under", rate).exit_code for rate in (50, 51)] == [0, 1]


def test_an_export_is_strict_json(tmp_path):
    log = write_log(tmp_path / "log", [{"tool": "stock", "arguments": {"sku": float("nan")}}])
    audit(log, box, export=tmp_path / "cases")

    case = package.parse((tmp_path / "cases").read_text(), repair="off")
    assert case["arguments"] == '{"sku": NaN}'


def test_no_output_takes_the_place_of_another_file(tmp_path):
    (tools := tmp_path / "tools.json").write_text(text := json.dumps(box.declarations()))

    assert argguard("audit", LOG, "--tools", tools, "--export", tools).exit_code == 2
    assert argguard("fuzz", "--tools", tools, "--html", tools).exit_code == 2
    assert command(LOG, "--export", tmp_path / "a", "--html", tmp_path / "a").exit_code == 2
    assert tools.read_text() == text


def test_a_wrapped_schema_is_not_taken_for_any_json(tmp_path):
    spec = {"name": "stock", "inputSchema": {"json": obj("sku", sku="integer")}}
    (path := tmp_path / "tool.json").write_text(json.dumps(spec))

    assert audit(write_log(tmp_path / "log", [CHAT]), [{"toolSpec": spec}]).refused == 1
    assert "declares a tool" in argguard("fuzz", "--schema", path).stderr


def test_an_empty_log_does_not_pass():
    assert command("-", "--fail-under", 50, input="").exit_code == 1


BROKEN = {
    "missing.jsonl": (None, "No such file"),
    "wide.jsonl": (LOG.read_text().encode("utf-16"), "not UTF-8"),
    "cut.gz": (gzip.compress(LOG.read_bytes())[:-30], "not a whole gzip file"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_log_that_cannot_be_read_is_one_line(tmp_path, name):
    data, message = BROKEN[name]
    if data:
        (tmp_path / name).write_bytes(data)
    result = command(tmp_path / name)

    assert (result.exit_code, result.stderr.count("\n"), message in result.stderr) == (2, 1, True)


@pytest.mark.parametrize("flag", ["--export", "--html"])
def test_a_log_is_never_overwritten(tmp_path, flag):
    (log := tmp_path / "log").write_bytes(LOG.read_bytes())

    assert command(log, flag, log).exit_code == 2
    assert log.read_bytes() == LOG.read_bytes()


def test_a_terminal_gets_no_controls(tmp_path):
    log = write_log(tmp_path / "log", [{"model": "\x1b[2J\ud800", "tool": "stock", "raw": "\x07{"}])

    assert command(log, "--show-values").stdout.replace("\n", "").isprintable()
