"""One request to the demo's model, and the words that its replies are made of."""

from typing import Any

from buzhen_tui.demo.script import Call

SCRIPTED = "(This is the demo's scripted model: the tools are real, the words are not.)"
THINKING = (
    "A limit has to be cheap to check, since every request pays for it. It has to be fair between "
    "clients, and a refused client should learn when it can try again. "
)
Tools = list[tuple[str, dict[str, Any]]]
Beat = tuple[str, Tools]  # what is said, and the calls that follow


class Scene:
    """It spells calls as the opencode that sent the request does."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.first, self.last = call.said("user")[0], call.said("user")[-1]
        asked = max(n for n, (role, _) in enumerate(call.messages) if role == "user")
        self.beat = sum(role == "assistant" for role, _ in call.messages[asked:])
        self.resumed = self.last.startswith("Go on from")
        due = self.resumed or "hand in" in self.last  # a message from the user needs no report
        self.wants = call.tools.get("report", {}).get("properties", {}) if due else {}
        self._path = "path" if "path" in call.tools["read"]["properties"] else "filePath"

    def read(self, path: str) -> Tools:
        return [("read", {self._path: path})]

    def write(self, path: str, content: str) -> Tools:
        return [("write", {self._path: path, "content": content})]

    def run(self, command: str) -> Tools:
        if "bash" in self.call.tools:
            return [("bash", {"command": command, "description": command})]
        return [("shell", {"command": command})]

    def report(self, text: str, **fields: Any) -> Beat:
        """Of the fields, it hands in those that are asked for."""
        given = {"status": "done", "verdict": "APPROVE", "summary": text} | fields
        asked = {name: given[name] for name in given if name in self.wants}
        return text, [("report", asked)] if self.wants else []


def task(id: str, agent: str, title: str, *files: str, **more: Any) -> dict[str, Any]:
    return {"id": id, "agent": agent, "title": title, "goal": f"{title}.", "files": files, **more}
