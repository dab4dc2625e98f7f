import os
from contextlib import ExitStack

import pytest

from annotation.channels.registry import VARIABLES, marketplace
from tests.standins import STAND_INS


@pytest.fixture(params=STAND_INS)
def name(request):
    return request.param


@pytest.fixture
def start(name, monkeypatch):
    """Starts a stand-in, and leaves the adapter no other address or credential."""
    for variable in [each for each in os.environ if each.startswith(VARIABLES)]:
        monkeypatch.delenv(variable)
    with ExitStack() as running:

        def start(**options):
            stand_in = running.enter_context(STAND_INS[name](**options))
            for variable, value in stand_in.environment.items():
                monkeypatch.setenv(variable, value)
            return stand_in

        yield start


@pytest.fixture
def stand_in(start):
    return start()


@pytest.fixture
def market(name, stand_in):
    return marketplace(name)
