"""Taking images out of the feature cache, for every backbone."""

from collections.abc import Set
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from training.disk import write_whole

_BLANK = "00" * 32


def forget(cache: Path, keys: Set[str]) -> None:
    """Rows are blanked where they lie, so that whoever is reading a shard finds the rest."""
    for file in cache.glob("*/*.safetensors"):
        try:
            with safe_open(file, "numpy") as shard:
                held = [digest.tobytes().hex() for digest in shard.get_tensor("keys")]
        except SafetensorError:
            continue
        is_gone = np.array([key in keys or key == _BLANK for key in held])
        if is_gone.all():
            file.unlink()
        elif not keys.isdisjoint(held):
            arrays = {name: values.copy() for name, values in load_file(file).items()}
            for values in arrays.values():
                values[is_gone] = 0
            write_whole(file, save(arrays))
