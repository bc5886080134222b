"""This MCP server runs on stdio, starts at once, and misbehaves when a tool asks it to."""

import json
import os
import sys
from subprocess import DEVNULL, Popen

POINT = {"type": "object", "properties": {"x": {"type": "integer"}, "next": {"$ref": "#/$defs/p"}}}
SCHEMA = {
    "type": "object",
    "$defs": {"p": POINT},
    "properties": {"name": {"type": "string", "description": "who"}, "at": {"$ref": "#/$defs/p"}},
    "required": ["name"],
}
NAMES = ["echo", "read_file", "give", "refuse", "hang", "die", "environment"]


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "toy", "version": "1"}}
        if "INSTRUCTIONS" in os.environ:
            about["instructions"] = os.environ["INSTRUCTIONS"]
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        at = int(params.get("cursor", 0))
        schema = SCHEMA if at == 0 else {"type": "object"}
        if at == 0 and "SCHEMA" in os.environ:
            schema = json.loads(os.environ["SCHEMA"])
        tool = {"name": NAMES[at], "description": f"It will {NAMES[at]}.", "inputSchema": schema}
        if "endless" in sys.argv:
            return {"tools": [tool], "nextCursor": "0"}
        if at + 1 < len(NAMES):
            return {"tools": [tool], "nextCursor": str(at + 1)}
        return {"tools": [tool]}
    name, arguments = params["name"], params["arguments"]
    if name == "die":
        sys.exit("out of cheese")
    if name == "give":
        return arguments["result"]
    said = dict(os.environ) if name == "environment" else [sys.argv[1], name, arguments]
    return {"content": [{"type": "text", "text": json.dumps(said)}]}


def main():
    with open("pids", "a") as file:
        child = Popen(["sleep", "60"], stdout=DEVNULL, stdin=DEVNULL, start_new_session=True)
        print(os.getpid(), child.pid, file=file)
    print("a banner, which is no JSON", flush=True)
    print("a line of its log", file=sys.stderr, flush=True)
    for request in map(json.loads, sys.stdin):
        method, params = request["method"], request.get("params") or {}
        if "id" not in request or params.get("name") == "hang":
            continue
        if method == "server/discover" or params.get("name") == "refuse":
            answer = {"error": {"code": -32601, "message": "not today"}}
        else:
            answer = {"result": result_of(method, params)}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


main()
