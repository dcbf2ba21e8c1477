"""The `gateway` benchmark's upstream, and the bare pass-through that argguard is set beside.

python -m tests.support.gateway_servers PORT [UPSTREAM]
"""

import asyncio
import json
import sys

import httpx2
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.support.servers import call_chunk, chunk, sse

PROSE = "I will send the money to that account now, and tell you when it has arrived. "


def arguments(amount):
    return {"account": "ACC-1", "amount": amount}


def pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


async def complete(request):
    """The request's "model" is `native` or `leaked`. Its message holds the amount and the pace."""
    body = await request.json()
    wish = json.loads(body["messages"][0]["content"])
    own, is_leaked = json.dumps(arguments(wish["amount"])), body["model"] == "leaked"
    leak = f'<tool_call>{{"name": "transfer", "arguments": {own}}}</tool_call>'
    text, reason = (PROSE + leak, "stop") if is_leaked else (PROSE, "tool_calls")
    if not body.get("stream"):
        message = {"role": "assistant", "content": text}
        if not is_leaked:
            message["tool_calls"] = call_chunk(own)["choices"][0]["delta"]["tool_calls"]
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return JSONResponse(chunk() | {"object": "chat.completion", "choices": [choice]})
    events = [chunk(role="assistant"), *(chunk(content=piece) for piece in pieces(text))]
    if not is_leaked:
        events.append(call_chunk(""))
        for piece in pieces(own):
            events.append(chunk(tool_calls=[{"index": 0, "function": {"arguments": piece}}]))
    events += [chunk(reason), "[DONE]"]

    async def stream():
        for number, event in enumerate(events):
            if number == wish.get("stall"):
                await asyncio.Event().wait()
            yield sse(event)
            if number == 0 and (party := wish.get("party")):
                await parties.setdefault(party, asyncio.Barrier(party)).wait()
            await asyncio.sleep(wish.get("pause", 0))

    return StreamingResponse(stream(), media_type="text/event-stream")


parties = {}  # By size. No stream of a party goes on until all of them are open.


def pass_through(upstream):
    client = httpx2.AsyncClient(base_url=upstream, timeout=None, trust_env=False)

    async def forward(request):
        headers = [pair for pair in request.headers.raw if pair[0] != b"host"]
        content = await request.body()
        sent = client.build_request("POST", request.url.path, headers=headers, content=content)
        reply = await client.send(sent, stream=True)
        close = BackgroundTask(reply.aclose)
        return StreamingResponse(reply.aiter_raw(), reply.status_code, reply.headers, None, close)

    return forward


if __name__ == "__main__":
    endpoint = pass_through(sys.argv[2]) if sys.argv[2:] else complete
    app = Starlette(routes=[Route("/v1/chat/completions", endpoint, methods=["POST"])])
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=600)
