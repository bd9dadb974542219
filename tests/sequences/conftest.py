import pytest

from conformance.observe import fresh


@pytest.fixture(autouse=True)
def own_programs():
    with fresh():
        yield
