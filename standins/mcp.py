"""Serves an MCP server with a ticket system's two tools, by Streamable HTTP."""

from collections.abc import Callable

from ghconv.practice.loopback import LoopbackServer, Request, Response
from ghconv.practice.shapes import Json

_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
_TOOLS = [{"name": name, "description": f"Does {name}.", "inputSchema": _TEXT} for name in ("find", "file")]


class TicketServer(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        self.url = f"{self.origin}/mcp"
        self.calls: list[tuple[str, str]] = []
        """The tool and the text of each call that has arrived."""
        self.faults: list[Callable[[], Response]] = []
        """Each of the next calls is carried out, and is then answered by the first of these."""

    def respond(self, request: Request) -> Response:
        if request.method != "POST":
            return Response(405)
        if "id" not in request.json:  # A notification takes no answer.
            return Response(202)
        match request.json["method"]:
            case "initialize":
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tickets", "version": "1"}}
                return _answer(request, result={"protocolVersion": "2025-06-18", **about})
            case "tools/list":
                return _answer(request, result={"tools": _TOOLS})
            case "tools/call":
                return self._call(request)
        return _answer(request, error={"code": -32601, "message": "Method not found"})

    def _call(self, request: Request) -> Response:
        tool, text = request.json["params"]["name"], request.json["params"]["arguments"]["text"]
        self.calls.append((tool, text))
        try:
            fault = self.faults.pop(0)
        except IndexError:
            return _answer(request, result={"content": [{"type": "text", "text": f"Ticket for {text}"}]})
        return fault()


def _answer(request: Request, **outcome: Json) -> Response:
    return Response(200, {"jsonrpc": "2.0", "id": request.json["id"], **outcome})
