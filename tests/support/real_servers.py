"""A real Ollama or llama.cpp on loopback, serving the scripted model of `scripted_gguf`.

The system prompt names the script for the first turn. A later turn gets a valid call, or "Done."
once a tool has returned RECEIPT.
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest

from tests.support.scripted_gguf import write_model

RECEIPT = "receipt"

# For each of Ollama's models: its own parser, and its scripts for a valid call and for the end.
OLLAMA_MODELS = {
    "template": (None, "call", "done"),
    "qwen3": ("qwen3", "call", "done"),
    "qwen3-coder": ("qwen3-coder", "xml_call", "done"),
    "gpt-oss": ("harmony", "harmony_call", "harmony_done"),
}
# Both servers learn from the template how a model writes its calls.
_GO_TEMPLATE = """{{ $script := .System }}{{ range .Tools }}{{ . }}{{ end }}
{{- range .Messages }}{{ if ne .Role "system" }}{{ .Role }}: {{ .Content }}{{ end }}
{{- if eq .Role "assistant" }}{{ $script = "VALID_CALL" }}{{ end }}
{{- if eq .Content "receipt" }}{{ $script = "DONE" }}{{ end }}
{{- if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}
{{ end }}<|go:{{ $script }}|>"""
_JINJA_TEMPLATE = """{%- set state = namespace(script='done') -%}
{%- for tool in tools or [] %}{{ tool | tojson }}
{% endfor -%}
{%- for message in messages -%}
{%- if message.role == 'system' %}{% set state.script = message.content %}{% else -%}
{%- if message.role == 'assistant' %}{% set state.script = 'call' %}{% endif -%}
{%- if message.content == 'receipt' %}{% set state.script = 'done' %}{% endif -%}
{{ message.role }}: {{ message.content or '' }}
{%- for call in message.tool_calls or [] %}{% set given = call.function.arguments %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ given if given is string else given|tojson }}}
</tool_call>{% endfor %}
{% endif -%}
{%- endfor -%}
{%- if add_generation_prompt %}assistant: <|go:{{ state.script }}|>{% endif -%}"""


def _program(name):
    if program := shutil.which(name):
        return program
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not on the PATH")
    pytest.skip(f"needs {name} on the PATH")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command, health_url, folder, env=None):
    with open(folder / "server.log", "ab") as log:
        # In a group of its own, so that Ollama's runner ends with it.
        server = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 60
        while not _is_up(health_url):
            assert server.poll() is None, (folder / "server.log").read_text()[-2000:]
            assert time.monotonic() < deadline, f"{command[0]} did not start"
            time.sleep(0.05)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _is_up(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False


@contextmanager
def ollama_server(folder, models=OLLAMA_MODELS, script=None):
    """Gives the server's URL. `folder` is its scratch home. `script` answers every prompt."""
    program, url = _program("ollama"), f"http://127.0.0.1:{_free_port()}"
    write_model(weights := folder / "scripted.gguf")
    env = {**os.environ, "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    env.pop("OLLAMA_MODELS", None)
    # An error of its parser can cost Ollama one of its slots for good, and it has one by default.
    env |= {"OLLAMA_NUM_PARALLEL": "64", "OLLAMA_CONTEXT_LENGTH": "2048"}
    with _running([program, "serve"], url, folder, env):
        for name in models:
            parser, valid_call, done = OLLAMA_MODELS[name]
            template = _GO_TEMPLATE.replace("VALID_CALL", valid_call).replace("DONE", done)
            if script:
                template = f"{{{{ .System }}}} {{{{ .Prompt }}}} <|go:{script}|>"
            lines = [f"FROM {weights}", f'TEMPLATE """{template}"""', "PARAMETER num_thread 1"]
            if parser:
                lines.append(f"PARSER {parser}")
            (folder / "Modelfile").write_text("\n".join(lines))
            create = [program, "create", name, "-f", folder / "Modelfile"]
            subprocess.run(create, env=env, check=True, capture_output=True)
        yield url


@contextmanager
def llama_cpp_server(folder, script=None):
    """Its grammar holds a native call to the schema, and a token that breaks it ends the server."""
    program, port = _program("llama-server"), _free_port()
    write_model(weights := folder / "scripted.gguf")
    text = _JINJA_TEMPLATE
    if script:
        text = f"{{% for m in messages %}}{{{{ m.content }}}} {{% endfor %}}<|go:{script}|>"
    (template := folder / "template.jinja").write_text(text)
    flags = f"--host 127.0.0.1 --port {port} -t 1 -np 1 -c 4096 --jinja --no-webui".split()
    command = [program, "-m", weights, "--chat-template-file", template, *flags]
    with _running(command, f"http://127.0.0.1:{port}/health", folder):
        yield f"http://127.0.0.1:{port}"
