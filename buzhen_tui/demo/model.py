"""A model provider on loopback that plays scripts. The demo, the tests and the benchmark use it."""

import json
import re
import select
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from buzhen_tui.demo.protocols import PROTOCOLS
from buzhen_tui.demo.script import Call, Script, Step, Tokens

MARKER = re.compile(r"SCRIPT_(\w+)")
OFFLINE = {"npm_config_offline": "true"} | {
    f"OPENCODE_DISABLE_{feature}": "1"
    for feature in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "FREE_MODELS")
}


class Model(ThreadingHTTPServer):
    """Plays the script that the first `SCRIPT_<name>` in a session names, or else script `*`.

    A list is played one step a turn, and then the answer is "done". A function picks its own step.
    """

    request_queue_size = 512

    def __init__(self, scripts: dict[str, Script] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Reply)
        self.scripts = scripts or {}
        self.calls: list[Call] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def provider(self, models: dict[str, dict[str, Any]], protocol: str = "completions") -> Any:
        """An entry for opencode's config. Each model's fields go over the usual ones."""
        usual = {
            "tool_call": True,
            "temperature": True,
            "limit": {"context": 1_000_000, "output": 32_000},
            "cost": {"input": 1, "output": 4},
        }
        return {
            "npm": PROTOCOLS[protocol].package,
            "options": {"baseURL": self.url, "apiKey": "unused"},
            "models": {name: usual | fields for name, fields in models.items()},
        }

    def opencode_config(self) -> dict[str, Any]:
        """Makes this the only provider, with the models mock/a, mock/b and mock/c."""
        provider = self.provider({name: {} for name in "abc"})
        return {"enabled_providers": ["mock"], "model": "mock/a", "provider": {"mock": provider}}

    def of(self, script: str) -> list[Call]:
        return [call for call in self.calls if call.script == script]

    def pick(self, call: Call) -> Step:
        named = MARKER.search(" ".join(call.said("user")))
        call.script, call.started = named[1] if named else "", time.time()
        self.calls.append(call)
        script = self.scripts.get(call.script) or self.scripts.get("*", [])
        if callable(script):
            return script(call)
        return script[call.turn] if call.turn < len(script) else Step("done")

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Reply(BaseHTTPRequestHandler):
    server: Model
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        protocol = PROTOCOLS[self.path.partition("?")[0].rpartition("/")[2]]
        raw = self.rfile.read(size := int(self.headers["Content-Length"]))
        if len(raw) < size:
            return
        call = protocol.read(json.loads(raw), size)
        step = self.server.pick(call)
        try:
            self._begin(step)
            if step.status != 200:
                self.wfile.write(json.dumps({"error": {"message": step.text}}).encode())
                return
            for event in protocol.write(self._pieces(call, step), step):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            call.served = Tokens(*step.usage) if step.usage else None
        except OSError:
            call.dropped = not step.cut
        finally:
            call.ended = time.time()

    def _begin(self, step: Step) -> None:
        self.send_response(step.status)
        kind = "text/event-stream" if step.status == 200 else "application/json"
        for name, value in {"Content-Type": kind, **step.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _pieces(self, call: Call, step: Step) -> Iterator[str]:
        for _ in range(step.chunks):
            for piece in [step.text] if isinstance(step.text, str) else step.text:
                self._listen(step.delay)
                yield piece
                call.sent += 1
        while step.hold and not step.hold.is_set():
            self._listen(0.01)
        if step.cut:
            raise ConnectionAbortedError

    def _listen(self, seconds: float) -> None:
        """Waits, and notices at once when opencode hangs up."""
        if select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionResetError

    def log_message(self, format: str, *args: Any) -> None:
        pass
