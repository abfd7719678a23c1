"""The states of Python's, NumPy's and torch's global random generators, which SB3 draws from."""

import random
from typing import Any

import numpy as np
import torch


def states() -> dict[str, Any]:
    version, words, spare_normal = random.getstate()
    return {
        "python": (version, np.array(words), spare_normal),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state(),
    }


def restore(saved: dict[str, Any]) -> None:
    version, words, spare_normal = saved["python"]
    random.setstate((version, tuple(words.tolist()), spare_normal))
    np.random.set_state(saved["numpy"])
    torch.set_rng_state(saved["torch"])
