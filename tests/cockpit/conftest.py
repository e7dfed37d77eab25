import pytest
from cockpit.standin import NOW
from textual import constants

from buzhen_tui.cockpit import mirror


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    for name in ("NO_COLOR", "VISUAL", "EDITOR", "VTE_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(constants, "COLOR_SYSTEM", "truecolor")


@pytest.fixture
def still_clock(monkeypatch):
    monkeypatch.setattr(mirror, "now", lambda: NOW)


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Installs a shell script as the user's editor."""

    def install(script):
        path = tmp_path / "my editor"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("VISUAL", f"'{path}'")

    return install
