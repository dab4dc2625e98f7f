"""Stateful stand-ins for the marketplaces, on loopback. They share no code with the adapters."""

from tests.standins.faults import Faults
from tests.standins.mturk import MTurkStandIn
from tests.standins.prolific import ProlificStandIn

STAND_INS = {"mturk": MTurkStandIn, "prolific": ProlificStandIn}

__all__ = ["STAND_INS", "Faults", "MTurkStandIn", "ProlificStandIn"]
