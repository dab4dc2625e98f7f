"""The marketplaces by name, configured from the environment."""

import os
from functools import lru_cache

from annotation.channels.marketplace import Marketplace
from annotation.channels.mturk import MTurk
from annotation.channels.prolific import Prolific
from training.errors import PoserError

MARKETPLACES: dict[str, type[Marketplace]] = {"prolific": Prolific, "mturk": MTurk}
VARIABLES = ("AWS_", "POSER_MTURK_", "POSER_PROLIFIC_", "PROLIFIC_")


def marketplace(name: str) -> Marketplace:
    """Cheap to call: an adapter and its connections are kept while its settings stay the same."""
    if name not in MARKETPLACES:
        raise PoserError(f"There is no marketplace {name!r}: choose {' or '.join(MARKETPLACES)}.")
    settings = tuple(
        (variable, os.environ[variable])
        for variable in os.environ
        if variable.startswith(VARIABLES)
    )
    # A forked process must not share its parent's sockets.
    return _adapter(name, hash((settings, os.getpid())))


@lru_cache(maxsize=4)
def _adapter(name: str, fingerprint: int) -> Marketplace:
    return MARKETPLACES[name]()
