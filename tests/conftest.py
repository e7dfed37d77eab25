import os

import pytest
from world import World


@pytest.fixture
def world(tmp_path_factory, request):
    """A temporary home and git project, the real opencode, and a scripted model."""
    made = World(tmp_path_factory.mktemp("w"), getattr(request, "param", 2))
    yield made
    made.close()


@pytest.fixture
def inside(world, monkeypatch):
    """The same, for a client that runs in the test's own process."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    return world
