"""Four real coding agents, each run in a scratch home and a network that has only loopback.

They are installed once from npm into $ARGGUARD_AGENTS, by default `.agents`. That needs Node 22,
and running them needs Linux with `unshare` and `ip`.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.case_files import ROOT

PACKAGES = (
    "@mariozechner/pi-coding-agent@0.73.1",
    "opencode-ai@1.19.5",
    "@qwen-code/qwen-code@0.24.4",
    "@openai/codex@0.177.3",
)
FOLDER = Path(os.environ.get("ARGGUARD_AGENTS") or ROOT / ".agents").absolute()
CONTEXT_TOKENS = 200_000
# Node's cache of compiled code outlives each scratch home, which shortens every start.
_COMMON_ENV = {"NO_COLOR": "1", "NODE_COMPILE_CACHE": str(FOLDER / "compiled")}

needs_agents = pytest.mark.skipif(
    not os.environ.get("ARGGUARD_AGENTS"), reason="set ARGGUARD_AGENTS to a folder to opt in"
)


class Launch(NamedTuple):
    command: list  # The prompt follows it.
    files: dict  # By their path in the home folder.
    env: dict


def _pi(url, idle_ms, api="openai-completions"):
    """It has no idle time."""
    provider = {"baseUrl": url, "api": api, "apiKey": "unused"}
    provider["models"] = [{"id": "m", "contextWindow": CONTEXT_TOKENS}]
    return Launch(
        ["pi", "--provider", "local", "--model", "m", "-p"],
        {".pi/agent/models.json": json.dumps({"providers": {"local": provider}})},
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"},
    )


def _pi_on_messages(url, idle_ms):
    return _pi(url.removesuffix("/v1"), idle_ms, "anthropic-messages")


def _opencode(url, idle_ms):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "chunkTimeout": idle_ms},
        "models": {"m": {"limit": {"context": CONTEXT_TOKENS, "output": 8192}}},
    }
    config = {"provider": {"local": provider}, "model": "local/m"}
    config |= dict.fromkeys(("autoupdate", "lsp", "formatter", "snapshot"), False)
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return Launch(
        ["opencode", "run", "--title", "task"],
        {".config/opencode/opencode.json": json.dumps(config)},
        {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted},
    )


def _qwen(url, idle_ms):
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"generationConfig": {"contextWindowSize": CONTEXT_TOKENS}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "tools": {"todoWrite": {"enabled": True}},
        "memory": {"enableManagedAutoMemory": False},
    }
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "OPENAI_MODEL": "m"}
    return Launch(
        ["qwen", "--approval-mode", "yolo", "-p"],
        {".qwen/settings.json": json.dumps(settings)},
        env | {"QWEN_STREAM_IDLE_TIMEOUT_MS": str(idle_ms)},
    )


def _codex(url, idle_ms):
    config = f"""
model = "m"
model_provider = "local"
model_context_window = {CONTEXT_TOKENS}
check_for_update_on_startup = false
web_search = "disabled"

[analytics]
enabled = false

[model_providers.local]
name = "local"
base_url = "{url}"
wire_api = "responses"
stream_idle_timeout_ms = {idle_ms}
"""
    command = ["codex", "exec", "--skip-git-repo-check", "-s", "workspace-write"]
    return Launch(command, {".codex/config.toml": config}, {})


class Agent(NamedTuple):
    launch: Callable
    shell: str  # Its tool for commands, the key of the command, and a key for a number.
    command_key: str
    number_key: str
    write: str = ""  # Its tool that writes a file, if it has one, and the key of the path.
    path_key: str = ""


AGENTS = {
    "pi": Agent(_pi, "bash", "command", "timeout", "write", "path"),
    "pi, Messages": Agent(_pi_on_messages, "bash", "command", "timeout", "write", "path"),
    "opencode": Agent(_opencode, "bash", "command", "timeout", "write", "filePath"),
    "Qwen Code": Agent(_qwen, "run_shell_command", "command", "timeout", "write_file", "file_path"),
    "Codex": Agent(_codex, "exec_command", "cmd", "yield_time_ms"),
}


def install():
    if not (FOLDER / "node_modules" / ".bin" / "codex").exists():
        subprocess.run(["npm", "install", "--prefix", FOLDER, *PACKAGES], check=True)


def offline(function, *arguments):
    """Call a module's function in a network of its own. Arguments and result are JSON data."""
    install()
    call = f"print(json.dumps({function.__name__}(*json.loads(sys.argv[1]))))"
    program = f"import json, sys; from {function.__module__} import {function.__name__}; {call}"
    as_root = [] if os.getuid() == 0 else ["--map-root-user"]
    isolated = ["unshare", "--net", *as_root, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*isolated, sys.executable, "-c", program, json.dumps(arguments)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def run_agent(name, url, prompt, scratch, *, idle_ms=300_000, seconds=120, flags=()):
    """Let the agent work in `scratch / "work"`. Gives all that it printed."""
    launch, home = AGENTS[name].launch(f"{url}/v1", idle_ms), scratch / "home"
    for path, text in launch.files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    programs = [FOLDER / "node_modules" / ".bin", Path(shutil.which("node")).parent]
    path = os.pathsep.join(map(str, [*programs, "/usr/bin", "/bin"]))
    program, *own_flags = launch.command
    with open(scratch / "printed", "w+") as printed:
        agent = subprocess.Popen(
            [program, *flags, *own_flags, prompt],
            cwd=scratch / "work",
            env={"HOME": str(home), "PATH": path, **_COMMON_ENV, **launch.env},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            agent.wait(seconds)
        with suppress(ProcessLookupError):
            os.killpg(agent.pid, signal.SIGKILL)
        agent.wait()
        printed.seek(0)
        return printed.read()
