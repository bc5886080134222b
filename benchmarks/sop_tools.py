"""Serve one domain's tools over MCP, on stdio. Any call that is not a recorded one fails."""

import json
import sys
from pathlib import Path

DOMAIN = Path(sys.argv[1])


def tools():
    for each in json.loads((DOMAIN / "toolspecs.json").read_text()):
        spec = each["toolSpec"]
        yield spec | {"inputSchema": spec["inputSchema"]["json"]}


def call(name, arguments):
    for line in (DOMAIN / "calls.jsonl").read_text().splitlines():
        known = json.loads(line)
        if (known["tool"], known["arguments"]) == (name, arguments):
            return {"content": [{"type": "text", "text": json.dumps(known["result"])}]}
    return {"content": [{"type": "text", "text": "no record has these values"}], "isError": True}


def answer(method, params):
    if method == "initialize":
        server = {"serverInfo": {"name": "sop", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": server | {"protocolVersion": params["protocolVersion"]}}
    if method == "tools/list":
        return {"result": {"tools": list(tools())}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments", {}))}
    return {"error": {"code": -32601, "message": "no such method"}}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
