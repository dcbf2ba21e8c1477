"""A bare stdio server: it lists one tool a page, and answers a call with the line it was sent."""

import json
import sys

kind = "integer"


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "tools/list":
        name = params.get("cursor", "first")
        schema = {"type": "object", "properties": {"n": {"type": kind}}}
        more = {"nextCursor": "second"} if name == "first" else {}
        say(id=request["id"], result={"tools": [{"name": name, "inputSchema": schema}], **more})
    elif request["method"] == "change":
        kind = params["kind"]
        say(method="notifications/tools/list_changed")
    else:
        say(id=request["id"], result={"got": line.rstrip("\n")})
sys.exit(3)
