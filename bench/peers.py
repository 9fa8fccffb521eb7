"""plabatch's job as others would do it: pyarrow reads, C or scikit-learn trains, and HiGHS proves."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.optimize import linprog
from sklearn.linear_model import Perceptron


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # -1 or +1, as int8


class Run(NamedTuple):
    plane: np.ndarray  # the weights and then the bias
    epochs: int
    updates: int


def read(folder: Path) -> list[Problem]:
    """Returns a problem for each model, in the order of the models file."""
    problems = []
    for path in sorted(folder.iterdir()):
        table = pq.read_table(path)
        x = features(table)
        labels = [table[name].to_numpy() for name in table.column_names if name.startswith("label")]
        for rows in group_rows(table):
            part = np.require(x[rows], requirements="CW")
            for label in labels:
                classes = [True] if label.dtype == bool else np.unique(label)
                problems += [Problem(part, (label[rows] == one).astype(np.int8) * 2 - 1) for one in classes]
    return problems


def features(table: pa.Table) -> np.ndarray:
    if "x" in table.column_names:
        return table["x"].combine_chunks().values.to_numpy().reshape(table.num_rows, -1)
    # Transposing is quickest in batches that fit the cache.
    batches = table.select([name for name in table.column_names if name.startswith("x")]).to_batches(4096)
    return np.vstack([batch.to_tensor().to_numpy() for batch in batches])


def group_rows(table: pa.Table) -> list[slice] | list[np.ndarray]:
    if "store" not in table.column_names:
        return [slice(None)]
    stores = table["store"].combine_chunks().dictionary_encode()
    codes = stores.indices.to_numpy()
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return [rows[code] for code in np.argsort(stores.dictionary.to_pylist())]


@cache
def compile_loop(real: str, total: str) -> Callable[..., None]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"-O3 -march=native -mprefer-vector-width=512 -ffast-math -fPIC -DREAL={real} -DSUM={total}".split()
        subprocess.run(["cc", *options, "-c", Path(__file__).resolve().parent / "c/loop.c"], cwd=folder, check=True)
        # Linking with -ffast-math would flush subnormal numbers to zero in the whole process.
        subprocess.run(["cc", "-shared", "loop.o", "-o", "loop.so"], cwd=folder, check=True)
        train = ctypes.CDLL(f"{folder}/loop.so").train
    train.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    train.restype = None
    return train


def train_in_c(problem: Problem, epochs: int, precise: bool = False) -> Run:
    """With precise, scores are summed in float64, which nearly always gives the exact sign."""
    x, y = problem
    real = "float" if x.itemsize == 4 else "double"
    plane, counts = np.zeros(x.shape[1] + 1, x.dtype), (ctypes.c_int64 * 2)()
    train = compile_loop(real, "double" if precise else real)
    train(x.ctypes.data, y.ctypes.data, *x.shape, epochs, plane.ctypes.data, counts)
    return Run(plane, counts[0], counts[1])


def train_in_scikit(problem: Problem, epochs: int) -> Perceptron:
    return Perceptron(max_iter=epochs, tol=None, shuffle=False).fit(problem.x, problem.y)


def count_errors(problem: Problem, plane: np.ndarray) -> int:
    return int(np.count_nonzero((problem.x @ plane[:-1] + plane[-1]) * problem.y <= 0))


def prove_in_highs(problem: Problem) -> str:
    """Asks for any plane with y(w·x + b) ≥ 1 on every row, and returns the verdict."""
    z = np.column_stack([problem.x, np.ones(len(problem.x))]) * problem.y[:, None]
    answer = linprog(np.zeros(z.shape[1]), A_ub=-z, b_ub=-np.ones(len(z)), bounds=(None, None), method="highs")
    return {0: "separable", 2: "non-separable"}.get(answer.status, "unsettled")
