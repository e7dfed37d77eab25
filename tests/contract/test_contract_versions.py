"""Other versions of opencode, and a way to it that breaks."""

import re
import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest
from world import Step, both_lines, until


def refusal(world):
    return world.cli("run", "hello", status=2).stderr


@both_lines
def test_a_newer_minor_version_runs_once_its_relay_has_proved_itself(world):
    world.wrap(version=f"{world.line}.99.0")
    assert world.run("hello", "--tokens", 100, status=3)["state"] == "frozen"
    assert world.model.calls == []
    assert world.json("resume", "--tokens", 9000)["result"] == "done"
    assert len(world.model.calls) == 1


@both_lines
def test_a_version_that_drops_the_relay_is_refused(world):
    world.wrap('unset OPENCODE_CONFIG_CONTENT; exec "$real" "$@"', f"{world.line}.99.0")
    assert "relay did not load" in refusal(world)
    assert world.model.calls == []
    until(lambda: not world.find("serve"), "the ungated server to end")


@both_lines
def test_a_version_that_loads_the_relay_but_does_not_ask_it_is_refused(world):
    deafen = 's/"chat.params"/"gone"/; s/ask("request", { session, model, kind/({ kind/'
    world.edit_relay(deafen, f"{world.line}.99.0")
    assert "not asked before a test request" in refusal(world)
    assert [call.said("user") for call in world.model.calls] == [["Say one word."]]


@pytest.mark.parametrize("version", ["3.0.0", "1.2.0", "local"])
def test_an_unknown_version_is_refused(world, version):
    world.wrap(version=version)
    said = world.cli("run", "hello", status=2).stderr
    assert version in said and "2.x from" in said and "1.x from" in said
    assert not world.find("serve")


class Flaky(socketserver.BaseRequestHandler):
    """Passes all on to the server, but for event streams while `down` is set. Usage comes twice."""

    def handle(self):
        port = int(re.search(r"127.0.0.1:(\d+)", self.server.address.read_text())[1])
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
            other, events = {self.request: server, server: self.request}, False
            while not (events and self.server.down.is_set()):
                for source in select.select(list(other), [], [], 0.01)[0]:
                    if not (data := source.recv(2**16)):
                        return
                    events |= source is self.request and b"/event?" in data
                    if not (events and self.server.down.is_set()):
                        other[source].sendall(data + b"".join(self.echoes(data)))

    def echoes(self, data):
        usage = re.findall(rb'data: [^\n]*"session.step.ended"[^\n]*\n\n', data)
        for event in usage if data.endswith(b"\r\n") else ():
            self.server.echoed = True
            yield b"%x\r\n%s\r\n" % (len(event), event)


@both_lines
def test_nothing_is_lost_or_counted_twice_when_the_event_stream_drops(world, request):
    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Flaky)
    proxy.daemon_threads, proxy.down, proxy.address = True, threading.Event(), world.top / "address"
    threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
    request.addfinalizer(proxy.shutdown)
    ours = f"http://127.0.0.1:{proxy.server_address[1]}"
    world.wrap(f'"$real" "$@" | {{ head -n 1 > "{proxy.address}"; echo {ours}; cat; }}')
    world.scripts["*"] = [
        Step("One.", [world.write("a.txt")], usage=(1000, 300, 800, 200)),
        Step("Two.", [world.write("b.txt")], usage=(1100, 50), hold=(hold := threading.Event())),
        Step("Three.", usage=(1200, 50)),
    ]
    world.start("work")
    until(lambda: len(world.model.calls) == 2, "the second step")
    proxy.down.set()
    if world.line == 2:  # line 1's events come by the relay's socket
        until(lambda: "stale" in (world.lane()["warning"] or ""), "the board to say so")
    hold.set()
    until(lambda: len(world.model.calls) == 3 and world.model.calls[2].ended, "the last step")
    proxy.down.clear()
    run = world.wait("done")
    lane = run["lanes"][0]
    assert (run["result"], lane["tokens"], lane["billed_tokens"]) == ("Three.", 1450, 3700)
    assert not lane["estimated"] and (world.line == 1 or proxy.echoed)


@pytest.mark.parametrize("world", [1], indirect=True)
def test_a_folder_that_opencode_1_takes_for_another_is_refused(world):
    world.project = world.project.rename(world.top / "my%20project")
    assert "Rename the folder" in refusal(world)
    assert world.model.calls == []
