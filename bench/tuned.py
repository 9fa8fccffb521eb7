"""For each workload of defaults.py, the quickest numpy or scikit-learn script we know at about plabatch's accuracy.

Each method and its constants suit that one workload, and were chosen with hindsight. A script reads a file
and trains, in float32. It checks nothing and writes nothing.
"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"  # polars reads this on import

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import linalg, sparse
from sklearn.linear_model import SGDClassifier

Scorer = Callable[[np.ndarray], np.ndarray]  # from rows of numbers to scores or labels
Model = Callable[[pa.Table], np.ndarray]  # predicts a column for each label
Script = Callable[[Path], Model]


def read(path: Path) -> pa.Table:
    return pl.read_parquet(path).to_arrow()


def columns(table: pa.Table, prefix: str) -> list[pa.ChunkedArray]:
    return [table[name] for name in table.column_names if name.startswith(prefix)]


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Avoids the copy that combine_chunks makes of a lone chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def labels(table: pa.Table) -> np.ndarray:
    return np.stack([column.to_numpy() for column in columns(table, "label")], axis=1)


def numbers(table: pa.Table) -> np.ndarray:
    if "x" in table.column_names:
        return whole(table["x"]).flatten().to_numpy().reshape(len(table), -1)
    sources = columns(table, "x")
    by_column = np.empty((len(sources), len(table)), np.float32)
    for source, target in zip(sources, by_column):
        np.concatenate([chunk.to_numpy() for chunk in source.chunks], out=target)
    return by_column.T


class Vocabulary:
    """Numbers the values of the first column it is given. After that, all unseen values share one more number."""

    values: pa.Array | None = None

    def encode(self, column: pa.ChunkedArray) -> np.ndarray:
        if self.values is None:
            encoded = whole(column.dictionary_encode())
            self.values = encoded.dictionary
            return encoded.indices.to_numpy()
        return pc.index_in(column.cast(self.values.type), self.values).fill_null(len(self.values)).to_numpy()

    def __len__(self) -> int:
        return len(self.values) + 1


def centroids(x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    shares = (1 / np.bincount(classes)[classes]).astype(np.float32)
    return sparse.csr_matrix((shares, classes, np.arange(len(x) + 1))).T @ x


def solve_shrunk(covariance: np.ndarray, targets: np.ndarray, shrinkage: float) -> np.ndarray:
    """Adds that share of the mean variance to the diagonal, and solves."""
    covariance[np.diag_indices_from(covariance)] += shrinkage * covariance.diagonal().mean()
    factor = linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, targets, check_finite=False)


def one_epoch(x: np.ndarray, origins: np.ndarray, batch: int, push: Callable[[slice, np.ndarray], np.ndarray]) -> Scorer:
    """Minibatch SGD on many planes at once, each centred on its row of origins, and averaged over the second half.

    push gives the step for each row and plane from their scores. The batches are taken in random order.
    """
    weights, mean_weights = np.zeros((2, *origins.shape), np.float32)
    biases, mean_biases = np.zeros((2, len(origins)), np.float32)
    batches = [slice(start, start + batch) for start in np.random.default_rng(0).permutation(range(0, len(x), batch))]
    for done, rows in enumerate(batches, 1):
        steps = push(rows, x[rows] @ weights.T + (biases - np.vecdot(weights, origins)))
        net = steps.sum(axis=0)
        biases += net
        weights += steps.T @ x[rows]
        weights -= net[:, None] * origins
        if 2 * done > len(batches):
            mean_weights += weights
            mean_biases += biases
    offsets = mean_biases - np.vecdot(mean_weights, origins)
    return lambda unseen: (unseen @ mean_weights.T + offsets) / ((len(batches) + 1) // 2)


def pairwise_hinge(x: np.ndarray, y: np.ndarray, rate: float) -> Scorer:
    """Trains a plane for each pair of classes, and lets them vote."""
    classes, count = y[:, 0], int(y.max()) + 1
    first, second = np.triu_indices(count, 1)
    each = np.arange(count)[:, None]
    sides = (each == first).astype(np.float32) - (each == second)  # by class and pair: 1, -1, or 0 if not in the pair
    means = centroids(x[:5_000], classes[:5_000])

    def push(rows: slice, scores: np.ndarray) -> np.ndarray:
        side = sides[classes[rows]]
        return rate * side * (side * scores < 1)

    score = one_epoch(x, (means[first] + means[second]) / 2, 128, push)

    def vote(unseen: np.ndarray) -> np.ndarray:
        scores = score(unseen)
        return ((np.sign(scores) + np.tanh(scores) / 100) @ sides.T).argmax(axis=1, keepdims=True)  # tanh breaks ties

    return vote


def logistic_sgd(x: np.ndarray, y: np.ndarray) -> Scorer:
    """Trains a plane for each label."""
    signs, origins = np.float32(2) * y - 1, np.tile(x[:10_000].mean(axis=0), (y.shape[1], 1))
    score = one_epoch(x, origins, 256, lambda rows, scores: (signs[rows] - np.tanh(scores / 2)) / 256)
    return lambda unseen: score(unseen) > 0


def fisher(x: np.ndarray, y: np.ndarray) -> Scorer:
    """Fisher's discriminant. The covariance is estimated on 5,000 rows."""
    classes = y[:, 0]
    means = centroids(x, classes)
    residuals = x[:5_000] - means[classes[:5_000]]
    weights = solve_shrunk(residuals.T @ residuals / len(residuals), means.T, 1)
    biases = np.log(np.bincount(classes)) - np.vecdot(means, weights.T) / 2
    return lambda unseen: (unseen @ weights + biases).argmax(axis=1, keepdims=True)


def ridge(x: np.ndarray, y: np.ndarray) -> Scorer:
    """Least squares on one label, without a centred copy of the rows."""
    target = y[:, 0].astype(np.float32)
    share, centre = target.mean(), x.T @ np.ones_like(target) / len(x)
    weights = solve_shrunk(x.T @ x / len(x) - centre[:, None] * centre, x.T @ target / len(x) - share * centre, 0.001)
    return lambda unseen: ((unseen - centre) @ weights + share > 0.5)[:, None]


def dense(method: Callable[[np.ndarray, np.ndarray], Scorer], path: Path) -> Model:
    table = read(path)
    predict = method(numbers(table), labels(table))
    return lambda unseen: predict(numbers(unseen))


def stacks(codes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields 50 groups of like size at a time, with their sizes and their row numbers, which are padded with -1."""
    sizes = np.bincount(codes)
    by_group = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")  # a radix sort up to 16 bits
    ends, by_size = sizes.cumsum(), sizes.argsort()
    for start in range(0, len(sizes), 50):
        groups = by_size[start : start + 50]
        back = np.arange(1, sizes[groups].max() + 1)
        rows = by_group[ends[groups, None] - back]
        rows[back > sizes[groups, None]] = -1
        yield groups, sizes[groups], rows


def stacked_least_squares(path: Path) -> Model:
    """For each store, least squares and then eight steps with momentum on a log loss that expects 3% wrong labels."""
    table, stores = read(path), Vocabulary()
    codes, x = stores.encode(table["store"]), numbers(table)
    signs, width = np.float32(2) * labels(table)[:, 0] - 1, x.shape[1] + 1
    signed = np.zeros((len(x) + 1, width), np.float32)  # each row and a 1, times its sign; row -1 stays zero
    for start in range(0, len(x), 4096):  # transposes in batches that fit the cache
        rows = slice(start, min(start + 4096, len(x)))
        signed[rows, :-1], signed[rows, -1] = x[rows] * signs[rows, None], signs[rows]
    planes, penalty = np.zeros((len(stores), width), np.float32), 4 * np.eye(width, dtype=np.float32)
    for groups, sizes, members in stacks(codes):
        z = signed.take(members, axis=0).mT.copy()  # by group, feature and row
        plane = np.linalg.solve(z @ z.mT + penalty, 4 * z.sum(axis=2, keepdims=True)).mT
        rates, velocity = (7 / sizes).astype(np.float32)[:, None, None], np.zeros_like(plane)
        for _ in range(8):
            fit = np.tanh(plane / 2 @ z)
            velocity = 0.6 * velocity + rates * ((1 - fit * fit) / (1 + 0.94 * fit) @ z.mT)
            plane += velocity
        planes[groups] = plane[:, 0]

    def predict(unseen: pa.Table) -> np.ndarray:
        plane = planes[stores.encode(unseen["store"])]
        return (np.vecdot(numbers(unseen), plane[:, :-1]) + plane[:, -1] > 0)[:, None]

    return predict


def averaged_sgd(table: pa.Table, encode: Callable[[pa.Table], sparse.csr_matrix], rate: float, epochs: int) -> Model:
    learner = partial(SGDClassifier, penalty=None, learning_rate="constant", eta0=rate, average=True, max_iter=epochs, tol=None)
    x = encode(table)
    models = [learner(random_state=0).fit(x, column.to_numpy()) for column in columns(table, "label")]

    def predict(unseen: pa.Table) -> np.ndarray:
        rows = encode(unseen)
        return np.stack([model.predict(rows) for model in models], axis=1)

    return predict


def one_hot_sgd(path: Path) -> Model:
    """Reads the text columns as Parquet's own dictionaries, so that no row's text is hashed."""
    vocabularies = {name: Vocabulary() for name in pq.read_schema(path).names if name.startswith("text")}

    def encode(table: pa.Table) -> sparse.csr_matrix:
        x = numbers(table)
        width, per_row = x.shape[1], x.shape[1] + len(vocabularies)
        values, features = np.ones((len(x), per_row), np.float32), np.empty((len(x), per_row), np.int32)
        values[:, :width], features[:, :width] = x, range(width)
        for target, (name, vocabulary) in zip(features.T[width:], vocabularies.items()):
            np.add(vocabulary.encode(table[name]), width, out=target)
            width += len(vocabulary)
        starts = per_row * np.arange(len(x) + 1, dtype=np.int32)
        return sparse.csr_matrix((values.ravel(), features.ravel(), starts), (len(x), width))

    file = pq.ParquetFile(path, read_dictionary=list(vocabularies), memory_map=True)
    return averaged_sgd(file.read(use_threads=False), encode, rate=0.1, epochs=2)


def bag_sgd(path: Path) -> Model:
    words = Vocabulary()

    def encode(table: pa.Table) -> sparse.csr_matrix:
        bags = whole(table["text"])
        features = words.encode(pa.chunked_array([bags.flatten()])).copy()  # scikit-learn needs it writable
        starts = bags.offsets.to_numpy().astype(np.int32)
        return sparse.csr_matrix((np.ones(len(features), np.float32), features, starts), (len(bags), len(words)))

    return averaged_sgd(read(path), encode, rate=0.15, epochs=4)


SCRIPTS: dict[str, Script] = {
    "fashion": partial(dense, partial(pairwise_hinge, rate=0.01)),
    "classes": partial(dense, fisher),
    "pairs": partial(dense, partial(pairwise_hinge, rate=0.001)),
    "probes": partial(dense, logistic_sgd),
    "groups": stacked_least_squares,
    "tall": partial(dense, ridge),
    "levels": one_hot_sgd,
    "words": bag_sgd,
}


def run(name: str, train: Path, test: Path) -> tuple[float, float]:
    """Returns the seconds that a workload's script takes to read and train, and its accuracy on the test file."""
    started = time.perf_counter()
    model = SCRIPTS[name](train)
    seconds = time.perf_counter() - started
    unseen = read(test)
    return seconds, float(np.mean(model(unseen) == labels(unseen)))
