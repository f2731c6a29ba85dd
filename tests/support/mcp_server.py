"""A small MCP server that can misbehave. As a program it speaks on its standard streams.

Usage: python mcp_server.py FOLDER. It notes each start and call there, and `mood` there sets how it behaves.
"""

import json
import os
import sys
import time
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = {"search": TEXT, "file_ticket": TEXT, "getPage": TEXT, "drop_all": TEXT}
ODD_SCHEMA = {"properties": {"text": True, "a": {"$ref": "#/nowhere"}, "b": {"type": ["string", "null"]}}}
ENDLESS = {"type": "array", "items": {"$ref": "#/$defs/List"}}
SCHEMAS = {
    "odd schema": TEXT | ODD_SCHEMA,
    "endless schema": TEXT | {"properties": {"text": ENDLESS}, "$defs": {"List": ENDLESS}},
    "anyOf": {"anyOf": [TEXT, {"type": "object"}]},
    "typed anyOf": TEXT | {"anyOf": [{"required": ["text"]}]},
    "no schema": None,
    "list schema": {"type": "array"},
    "untyped schema": {},
    "large schema": TEXT | {"properties": {f"p{n}": {"description": "word " * 30} for n in range(95)}},
}


def answer(request, folder):
    """Returns the response to one JSON-RPC message, or `None` if it takes none."""
    mood, method = (folder / "mood").read_text(), request["method"]
    if "id" not in request:
        return None
    response = {"jsonrpc": "2.0", "id": request["id"]}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "docs", "version": "1"}}
        return response | {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        schemas = TOOLS | {"search": SCHEMAS.get(mood, TEXT)}
        listed = [
            {"name": name, "description": f"Does {name}.", "inputSchema": s} for name, s in schemas.items()
        ]
        if mood == "odd rows":
            listed = [None, {"name": 7}, *(each | {"outputSchema": 1, "description": []} for each in listed)]
        return response | {"result": {"tools": "none" if mood == "bad list" else listed}}
    if method != "tools/call":
        return response | {"error": {"code": -32601, "message": "Method not found"}}
    with (folder / "calls").open("a") as calls:
        print(json.dumps([request["params"]["name"], request["params"]["arguments"]]), file=calls)
    if mood == "dies in a call":
        os._exit(1)
    time.sleep(30 if mood == "hangs in a call" else 0)
    text = json.dumps(dict(os.environ)) if mood == "tells its variables" else (folder / "result").read_text()
    result = {"content": [{"type": "text", "text": text}], "isError": mood == "reports an error"}
    return response | {"result": {"content": 7} if mood == "bad result" else result}


def main(folder):
    with (folder / "starts").open("a") as starts:
        print(os.getpid(), file=starts)
    mood = (folder / "mood").read_text()
    if mood == "exits":
        sys.exit(f"the key {os.environ['DOCS_KEY']} is wrong for {folder}")
    while mood == "babbles":
        print("not JSON")
    time.sleep(30 if mood == "hangs" else 0)
    for line in sys.stdin:
        if response := answer(json.loads(line), folder):
            print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
