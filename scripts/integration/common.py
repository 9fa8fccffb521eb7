"""What the integration tests share. scripts/integration.sh sets PLABATCH to the built command."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pyarrow as pa

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ["PLABATCH"]


def plabatch(*args: str | Path, code: int = 0) -> str:
    """Run the command, require the exit code, and return all that it printed."""
    done = subprocess.run([BINARY, *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    if done.returncode != code:
        raise AssertionError(f"plabatch {' '.join(map(str, args))} gave exit code {done.returncode}:\n{done.stdout}")
    return done.stdout


def stores(rows: int, groups: int, seed: int = 0) -> pa.Table:
    """Return noisy rows of three classes, in mixed groups. Store 0 never sees the third class."""
    rng = np.random.default_rng(seed)
    x, store = rng.standard_normal((rows, 4)), rng.integers(groups, size=rows)
    label = (x[:, :3] + 0.3 * rng.standard_normal((rows, 3))).argmax(axis=1)
    label[store == 0] %= 2
    names = np.array(["gold", "red, dark", "white"])
    return pa.table({"id": np.arange(rows), "store": store, **{f"x{j}": x[:, j] for j in range(4)}, "label": names[label]})


class Case(unittest.TestCase):
    """A test with a folder of its own."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
