"""The seeded data sets of compare.py, written as Parquet with pyarrow's defaults."""

import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# Fashion-MNIST, copyright 2017 Zalando SE, MIT licence: https://github.com/zalandoresearch/fashion-mnist
FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist


@dataclass(frozen=True)
class Workload:
    """Columns whose names start with "label" are labels, "store" is the group, and the rest are features."""

    make: Callable[[np.random.Generator, int], Iterator[pa.Table]]  # yields a table for each file
    size: int  # the rows, groups or files, which --scale multiplies
    seed: int
    epochs: int = 50
    flags: tuple[str, ...] = ()

    def write(self, folder: Path, scale: float) -> None:
        """Writes the files, unless an earlier run has."""
        if folder.exists():
            return
        draft = folder.with_name(folder.name + ".draft")
        draft.mkdir(parents=True, exist_ok=True)
        tables = self.make(np.random.default_rng(self.seed), max(1, round(self.size * scale)))
        for number, table in enumerate(tables):
            pq.write_table(table, draft / f"{number:04}.parquet")
        draft.rename(folder)


def label(random: np.random.Generator, x: np.ndarray, gap: float, noise: float) -> np.ndarray:
    """Labels x by a random plane, pushes the rows within gap of it outward, and flips a share of the labels."""
    normal = random.normal(size=x.shape[1])
    normal = (normal / np.linalg.norm(normal)).astype(x.dtype)
    distance = x @ normal + random.uniform(-0.5, 0.5)
    close = np.abs(distance) < gap
    x[close] += np.copysign(gap, distance[close])[:, None] * normal
    return (distance > 0) ^ (random.random(len(x)) < noise)


def as_columns(x: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{j}": column for j, column in enumerate(x.T)}


def as_vectors(x: np.ndarray) -> dict[str, pa.Array]:
    return {"x": pa.FixedSizeListArray.from_arrays(x.reshape(-1), x.shape[1])}


def fashion(_: np.random.Generator, rows: int) -> Iterator[pa.Table]:
    def body(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / f"train-{name}-ubyte.gz").read_bytes())[header:], np.uint8)

    pixels = body("images-idx3", 16).reshape(-1, 28 * 28)[:rows]
    yield pa.table(as_vectors(pixels / np.float32(255)) | {"label": body("labels-idx1", 8)[:rows]})


def probes(random: np.random.Generator, rows: int, width: int) -> Iterator[pa.Table]:
    x = random.standard_normal((rows, width), np.float32)
    yield pa.table(as_vectors(x) | {f"label{k}": label(random, x, 0, 0.01 if k % 2 else 0) for k in range(32)})


def groups(random: np.random.Generator, count: int) -> Iterator[pa.Table]:
    """The stores' rows are mixed together, and every second store is noisy."""
    sizes = random.integers(50, 350, count)
    x = random.standard_normal((sizes.sum(), 16))
    parts = np.split(x, np.cumsum(sizes)[:-1])
    y = np.concatenate([label(random, part, 0.1, 0.05 if k % 2 else 0) for k, part in enumerate(parts)])
    stores = np.repeat([f"store-{k:05}" for k in range(count)], sizes)
    yield pa.table({"store": stores} | as_columns(x) | {"label": y}).take(random.permutation(len(x)))


def files(random: np.random.Generator, count: int) -> Iterator[pa.Table]:
    for k in range(count):
        x = random.standard_normal((5_000, 24))
        y = label(random, x, 0.05, 0 if k % 2 else 0.02)
        yield pa.table(as_columns(x) | {"label": y})


def tall(random: np.random.Generator, rows: int, width: int, gap: float, noise: float) -> Iterator[pa.Table]:
    x = random.standard_normal((rows, width), np.float32)
    y = label(random, x, gap, noise)
    yield pa.table(as_columns(x) | {"label": y})


noisy = partial(tall, width=32, gap=0, noise=0.02)
barely_separable = partial(tall, width=64, gap=0.006, noise=0)

TRAINING = {
    "fashion": Workload(fashion, 60_000, seed=0, epochs=20),
    "probes": Workload(partial(probes, width=384), 100_000, seed=1, epochs=10),
    "groups": Workload(groups, 10_000, seed=2, epochs=100, flags=("--by", "store")),
    "files": Workload(files, 400, seed=3, epochs=100, flags=("--per-file",)),
    "tall": Workload(noisy, 2_000_000, seed=4, epochs=20),
    "converge": Workload(barely_separable, 200_000, seed=5, epochs=5_000),
    "labels": Workload(partial(probes, width=16), 100_000, seed=9, epochs=50),
    "overlap": Workload(partial(tall, width=12, gap=0, noise=0.15), 1_000_000, seed=10, epochs=50),
}
PROVING = {
    "prove-groups": Workload(groups, 2_000, seed=6, flags=("--by", "store")),
    "prove-separable": Workload(barely_separable, 200_000, seed=7),
    "prove-noisy": Workload(noisy, 200_000, seed=8),
}
