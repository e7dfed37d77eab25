import pytest
from guard_cases import plant


@pytest.fixture
def world(tmp_path):
    return plant(tmp_path)


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    """A world for the tests that change nothing."""
    return plant(tmp_path_factory.mktemp("still"))
