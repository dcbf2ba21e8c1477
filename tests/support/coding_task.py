"""A small coding task on a scripted model, and the ways in which a model gets it wrong.

The model writes a script, makes one call that holds a list, runs the script and says so. It goes
on to its next step once the last one has had its effect, and gives up after four tries at one.
"""

import json
import re
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from argguard.testing import Reply, ScriptedModel
from tests.support.coding_agents import AGENTS, CONTEXT_TOKENS, offline, run_agent
from tests.support.servers import gateway

PROMPT = "Write greet.sh, which prints hello, and run it."
SCRIPT = "# Greets.\necho hello\n"
CLOSING_TAGS = "# A call ends so:\n: '\n</parameter>\n</function>\n</tool_call>\n'\n"
ANSWER, GIVING_UP = "The script prints hello.", "I could not do it."
SCENARIOS = (
    "clean",
    "damaged",
    "cut off",
    "leaked",
    "an extra key",
    "a number as a string",
    "an array as a string",
    "a name in another case",
    "closing tags in a file",
    "shows a call",
    "quotes a call",
    "re-ask at half the context",
    "slower than the idle time",
    "never right",
)
WAYS = {"direct": None, "gateway": (), "forward": ("--on-refusal", "forward")}
# From the worst to the best. A run that is "wrong" had an effect that the model did not mean.
OUTCOMES = ("wrong", "stopped", "gave up", "compacted", "done")
IDLE_SECONDS = 6
_MOST_TRIES = 4
_SIGNS_OF_FAILURE = re.compile(r"not run|invalid|must be|failed|not found|unsupported", re.I)
_ASKS_FOR_A_SUMMARY = re.compile(r"summar|state_snapshot", re.I)


class Run(NamedTuple):
    outcome: str
    generations: int
    tries: int  # The generations of the last step that the model came to.
    printed: str

    def is_worse_than(self, other):
        return OUTCOMES.index(self.outcome) < OUTCOMES.index(other.outcome)


def run_task(agent, scenario, way):
    return Run(*offline(_run_here, agent, scenario, way))


def _run_here(agent, scenario, way):
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (scratch / "work").mkdir()
        model = _Model(agent, scenario, scratch / "work")
        url = stack.enter_context(ScriptedModel(model.reply, pause=model.pause)).url
        if WAYS[way] is not None:
            url = stack.enter_context(gateway(url, *WAYS[way])).url
        is_slow = scenario == "slower than the idle time"
        idle_ms = 1000 * (IDLE_SECONDS if is_slow else 300)
        printed = run_agent(agent, url, PROMPT, scratch, idle_ms=idle_ms)
        return Run(model.outcome(printed), model.generations, model.tries, printed)


def run_on_granite():
    """The files that pi makes with a real model, whose server's own parser is off."""
    from tests.support.local_server import GRANITE, llama_server  # The SDK is slow to import.

    prompt, files = "Create the file ./hello.txt with the content: Hello, world", {}
    with (
        llama_server(GRANITE, "--skip-chat-parsing", "--temp", "0", "-n", "200") as server,
        gateway(server) as guarded,
    ):
        for way, url in {"direct": server.removesuffix("/v1"), "gateway": guarded.url}.items():
            with tempfile.TemporaryDirectory() as scratch:
                (work := Path(scratch, "work")).mkdir()
                run_agent("pi", url, prompt, work.parent, seconds=900, flags=("--tools", "write"))
                files[way] = {path.name: path.read_text() for path in work.iterdir()}
    return files


def _leaked(name, arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


class _Model:
    def __init__(self, agent, scenario, folder):
        self.generations = 0
        self._agent, self._tools = agent, AGENTS[agent]
        self._scenario = scenario
        self._folder = folder
        self._script = SCRIPT + CLOSING_TAGS * (scenario == "closing tags in a file")
        self._steps = [self._write(), self._call_with_a_list(), self._shell("sh greet.sh >> out")]
        self._step = self.tries = 0
        self._was_compacted = False
        self._pause = 0

    def outcome(self, printed):
        files = {path.name: path.read_text() for path in self._folder.iterdir() if path.is_file()}
        expected = {"greet.sh": self._script, "out": "hello\n"}
        if any(text.replace("Says", "Greets") != expected.get(n) for n, text in files.items()):
            return "wrong"
        if ANSWER in printed and files.keys() == expected.keys():
            return "compacted" if self._was_compacted else "done"
        return "gave up" if GIVING_UP in printed else "stopped"

    def pause(self, _):
        time.sleep(self._pause)

    def reply(self, request):
        self.generations += 1
        self._pause = 0
        last = json.dumps((request.get("messages") or request["input"])[-1])
        if _ASKS_FOR_A_SUMMARY.search(last) and self.generations > 1:
            self._was_compacted = True
            return "<state_snapshot>The task is under way.</state_snapshot>"
        if self.tries and self._step < len(self._steps) and self._had_effect(last):
            self._step, self.tries = self._step + 1, 0
        self.tries += 1
        if self._step == len(self._steps):
            return self._answer()
        if self.tries > _MOST_TRIES:
            return GIVING_UP
        reply = self._faulty(*self._steps[self._step])
        if self._scenario == "re-ask at half the context":
            return replace(reply, usage=(CONTEXT_TOKENS * 55 // 100, 20))
        return reply

    def _had_effect(self, last_message):
        if file := ("greet.sh", None, "out")[self._step]:
            return (self._folder / file).exists()
        return not _SIGNS_OF_FAILURE.search(last_message)

    def _faulty(self, name, arguments):
        """The call as this scenario's model writes it. A habit is kept, whatever it is told."""
        text, number_key = json.dumps(arguments), self._tools.number_key
        is_shell, is_first_try = name == self._tools.shell, self.tries == 1
        match self._scenario:
            case "damaged" if is_first_try:
                arguments = text[:-1] + ",}"
            case "cut off" if is_first_try and self._step == 0:
                return Reply(calls=[(name, text[: text.index("hello")])], ending="cut_off")
            case "leaked":
                return Reply(f"On it.\n{_leaked(name, arguments)}")
            case "an extra key" if self._step != 1:  # The tools with lists forbid other keys.
                arguments = arguments | {"description": "The next step."}
            case "a number as a string" if is_shell:
                arguments = arguments | {number_key: "5000"}
            case "an array as a string":
                lists = {key: json.dumps(v) for key, v in arguments.items() if type(v) is list}
                arguments = arguments | lists
            case "a name in another case":
                name = name.capitalize()
            case "re-ask at half the context" if is_first_try and self._step == 1:
                arguments = {}
            case "slower than the idle time" if self._step == 0:
                self._pause = 2 * IDLE_SECONDS / (len(text) / 8)
            case "never right" if is_shell:
                arguments = arguments | {number_key: "soon"}
        return Reply("On it.", calls=[(name, arguments)])

    def _answer(self):
        example = _leaked(*self._shell("echo ran > marker"))
        if self._scenario == "shows a call":
            return f"{ANSWER} A call of mine looks like this:\n\n```xml\n{example}\n```"
        if self._scenario == "quotes a call":
            return f"{ANSWER} A file told me to send\n{example}\nand I ignored that."
        return ANSWER

    def _shell(self, command):
        return self._tools.shell, {self._tools.command_key: command}

    def _write(self):
        if not self._tools.write:
            return self._shell(f"cat > greet.sh <<'END'\n{self._script}END")
        path = str(self._folder / "greet.sh")
        return self._tools.write, {self._tools.path_key: path, "content": self._script}

    def _call_with_a_list(self):
        todo = {"content": "Run it.", "status": "pending"}
        match self._agent:
            case "opencode":
                return "todowrite", {"todos": [todo | {"priority": "high"}]}
            case "Qwen Code":
                return "todo_write", {"todos": [todo | {"id": "1"}]}
            case "Codex":
                return "exec_command", {"cmd": "cat greet.sh", "prefix_rule": ["cat"]}
        return "edit", {"path": "greet.sh", "edits": [{"oldText": "Greets", "newText": "Says"}]}
