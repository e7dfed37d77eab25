"""An MCP server with one tool, which echoes a word. It leaves a mark when it starts."""

import json
import sys
from pathlib import Path

Path(sys.argv[1]).touch()
TOOL = {
    "name": "lookup",
    "inputSchema": {"type": "object", "properties": {"word": {"type": "string"}}},
}

for line in sys.stdin:
    asked = json.loads(line)
    given = asked.get("params", {})
    results = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "docs", "version": "1"},
            "instructions": "GUIDANCE for the docs server.",
        },
        "tools/list": {"tools": [TOOL]},
        "tools/call": {
            "content": [{"type": "text", "text": f"Entry for {given.get('arguments')}"}],
            "isError": "missing" in line,
        },
    }
    if "id" in asked:
        known = asked["method"] in results
        unknown = {"error": {"code": -32601, "message": "no such method"}}
        answer = {"result": results[asked["method"]]} if known else unknown
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
