"""The seeded data sets of compare.py and defaults.py, written as Parquet with pyarrow's defaults."""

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

Maker = Callable[[np.random.Generator, int], Iterator[pa.Table]]  # yields a table for each file


@dataclass(frozen=True)
class Workload:
    """Columns whose names start with "label" are labels, "store" is the group, and the rest are features:
    numbers if they start with "x", and categories if with "text"."""

    make: Maker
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


def fashion(_: np.random.Generator, rows: int, part: str = "train") -> Iterator[pa.Table]:
    def body(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())[header:], np.uint8)

    pixels = body("images-idx3", 16).reshape(-1, 28 * 28)[:rows]
    yield pa.table(as_vectors(pixels / np.float32(255)) | {"label": body("labels-idx1", 8)[:rows]})


def probes(random: np.random.Generator, rows: int, width: int) -> Iterator[pa.Table]:
    x = random.standard_normal((rows, width), np.float32)
    yield pa.table(as_vectors(x) | {f"label{k}": label(random, x, 0, 0.01 if k % 2 else 0) for k in range(32)})


def groups(random: np.random.Generator, count: int, mean_rows: int = 200) -> Iterator[pa.Table]:
    """The stores' rows are mixed together, and every second store is noisy."""
    sizes = random.integers(mean_rows // 4, mean_rows * 7 // 4, count)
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


def embeddings(random: np.random.Generator, rows: int, width: int, count: int) -> Iterator[pa.Table]:
    """The count classes overlap in 64 directions, which are spread over width features with a little more noise."""
    classes = random.integers(count, size=rows)
    centres = 0.45 * random.standard_normal((count, 64), np.float32)
    spread = random.standard_normal((64, width), np.float32) / 8
    x = (centres[classes] + random.standard_normal((rows, 64), np.float32)) @ spread
    yield pa.table(as_vectors(x + 0.3 * random.standard_normal(x.shape, np.float32)) | {"label": classes})


def by_rank(random: np.random.Generator, values: int, count: int) -> np.ndarray:
    """Draws values that are the rarer the higher their rank, as words are."""
    cumulative = np.cumsum(1 / (3 + np.arange(values)))
    return np.searchsorted(cumulative, random.uniform(0, cumulative[-1], count))


def clicks(random: np.random.Generator, rows: int) -> Iterator[pa.Table]:
    x = random.standard_normal((rows, 4), np.float32)
    logit, text = x @ random.normal(0, 0.7, 4), {}
    for values in (10, 30, 100, 300, 1_000, 3_000, 10_000, 50_000):
        drawn = by_rank(random, values, rows)
        logit, text[f"text{values}"] = logit + random.normal(size=values)[drawn], drawn.astype(str)
    yield pa.table(as_columns(x) | text | {"label": logit + random.logistic(size=rows) > np.median(logit)})


def documents(random: np.random.Generator, rows: int) -> Iterator[pa.Table]:
    """Each is a list of distinct words out of 200,000, and has 16 tags that a tenth of the words bear on."""
    owners = np.repeat(np.arange(rows), 1 + random.poisson(60, rows))
    owners, words = np.divmod(np.unique(owners * 200_000 + by_rank(random, 200_000, len(owners))), 200_000)
    tags = {}
    for k in range(16):
        effects = np.where(random.random(200_000) < 0.1, random.normal(0, 3, 200_000), 0)
        logit = np.bincount(owners, effects[words], rows) + random.logistic(size=rows)
        tags[f"label{k}"] = logit > np.quantile(logit, 0.7)
    starts = np.searchsorted(owners, np.arange(rows + 1)).astype(np.int32)
    yield pa.table({"text": pa.ListArray.from_arrays(starts, pa.array(words).cast(pa.string()))} | tags)


def fashion_and_test(random: np.random.Generator, rows: int) -> Iterator[pa.Table]:
    yield from fashion(random, rows)
    yield from fashion(random, rows, "t10k")


def with_test(make: Maker) -> Maker:
    """Cuts a workload's one table in two: four fifths to train on, and then the rest."""

    def cut(random: np.random.Generator, size: int) -> Iterator[pa.Table]:
        table = next(make(random, size))
        yield from (table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :])

    return cut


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
DEFAULTS = {
    "fashion": Workload(fashion_and_test, 60_000, seed=0),
    "classes": Workload(with_test(partial(embeddings, width=768, count=100)), 62_500, seed=11),
    "pairs": Workload(with_test(partial(embeddings, width=256, count=20)), 125_000, seed=17),
    "probes": Workload(with_test(partial(probes, width=384)), 125_000, seed=12),
    "groups": Workload(with_test(partial(groups, mean_rows=250)), 10_000, seed=13, flags=("--by", "store")),
    "tall": Workload(with_test(noisy), 2_500_000, seed=14),
    "levels": Workload(with_test(clicks), 1_250_000, seed=15, flags=("--categorical", "text*")),
    "words": Workload(with_test(documents), 250_000, seed=16, flags=("--categorical", "text")),
}
