"""Races plabatch's default flags against a tuned script and logistic regression on one core, and prints Markdown tables.

A job is files in and models out, without Python's start-up, and its time is the best of several. All
three are then scored on the same unseen rows. The second table gives accuracy on ten small public sets.
"""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import peers
import tuned
from compare import ENOUGH_SECONDS, MOST_RUNS, fastest, print_row, print_versions, ratio, use_one_core
from workloads import DEFAULTS

PUBLIC_SETS = Path(__file__).parents[1] / "cmd/plabatch/testdata/data"
Matrix = np.ndarray | sparse.csr_matrix


def labels_of(table: pa.Table) -> list[np.ndarray]:
    return [table[name].to_numpy() for name in table.column_names if name.startswith("label")]


def groups_of(table: pa.Table) -> dict[str, np.ndarray | slice]:
    if "store" not in table.column_names:
        return {"": slice(None)}
    stores = table["store"].combine_chunks().dictionary_encode()
    codes = stores.indices.to_numpy()
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(stores.dictionary.to_pylist(), rows))


class Logistic:
    """scikit-learn's default LogisticRegression for each group and label, on standardised numbers and sparse one-hot text."""

    def __init__(self, table: pa.Table) -> None:
        self.vocabularies: dict[str, pa.Array] = {}
        self.scalers: dict[str, StandardScaler] = {}
        self.models: dict[str, list[LogisticRegression | DummyClassifier]] = {}
        encode, labels = self.encoder(table), labels_of(table)
        for group, rows in groups_of(table).items():
            x, ys = encode(group, rows), [label[rows] for label in labels]
            self.models[group] = [(LogisticRegression() if y.min() < y.max() else DummyClassifier()).fit(x, y) for y in ys]

    def one_hot(self, name: str, column: pa.Array) -> sparse.csr_matrix:
        is_bag = pa.types.is_list(column.type)
        values = column.flatten() if is_bag else column
        starts = column.offsets.to_numpy() if is_bag else np.arange(len(column) + 1)
        if name in self.vocabularies:  # the last feature stands for unseen values
            codes = pc.index_in(values, self.vocabularies[name]).fill_null(len(self.vocabularies[name]))
        else:
            encoded = values.dictionary_encode()
            codes, self.vocabularies[name] = encoded.indices, encoded.dictionary
        shape = len(column), len(self.vocabularies[name]) + 1
        return sparse.csr_matrix((np.ones(len(codes), np.float32), codes.to_numpy(), starts - starts[0]), shape)

    def encoder(self, table: pa.Table) -> Callable[[str, np.ndarray | slice], Matrix]:
        text = [self.one_hot(name, table[name].combine_chunks()) for name in table.column_names if name.startswith("text")]
        numbers = peers.features(table) if any(name.startswith("x") for name in table.column_names) else None

        def encode(group: str, rows: np.ndarray | slice) -> Matrix:
            if numbers is None:
                return sparse.hstack(text, format="csr")
            if group not in self.scalers:
                self.scalers[group] = StandardScaler().fit(numbers[rows])
            scaled = self.scalers[group].transform(numbers[rows])
            return sparse.hstack([scaled, *text], format="csr") if text else scaled

        return encode

    def accuracy(self, table: pa.Table) -> float:
        encode, labels, right = self.encoder(table), labels_of(table), 0
        for group, rows in groups_of(table).items():
            x = encode(group, rows)
            right += sum(np.sum(model.predict(x) == label[rows]) for model, label in zip(self.models[group], labels))
        return right / len(table) / len(labels)


def train_plabatch(binary: Path, train: Path, models: Path, *flags: str) -> None:
    subprocess.run([binary, "train", train, "--label", "label*", "--out", models, "--force", "--quiet", *flags], check=True)


def accuracy_of(binary: Path, models: Path, test: Path) -> float:
    return json.loads(subprocess.check_output([binary, "evaluate", models, test, "--json", "--quiet"]))["accuracy"]


def fastest_script(name: str, train: Path, test: Path) -> tuple[float, float]:
    """Returns the least time and the accuracy. Each run is forked from an idle server, so it pays for fresh memory."""
    runs: list[tuple[float, float]] = []
    while len(runs) < MOST_RUNS and sum(seconds for seconds, _ in runs) <= ENOUGH_SECONDS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), use_one_core) as process:
            runs.append(process.submit(tuned.run, name, train, test).result())
    return min(runs)


def race(binary: Path, folder: Path, name: str) -> list[str]:
    train, test = sorted(folder.iterdir())
    script, script_accuracy = fastest_script(name, train, test)
    regression, logistic = fastest(lambda: Logistic(pq.read_table(train)))
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch, "models.parquet")
        ours, _ = fastest(lambda: train_plabatch(binary, train, models, *DEFAULTS[name].flags))
        accuracies = accuracy_of(binary, models, test), script_accuracy, logistic.accuracy(pq.read_table(test))
    rivals = [cell for theirs in (script, regression) for cell in (f"{theirs:.2f} s", ratio(theirs, ours))]
    return [f"{ours:.2f} s", *rivals, *(f"{accuracy:.1%}" for accuracy in accuracies)]


def public_accuracies(binary: Path, path: Path) -> np.ndarray:
    """Holds out each quarter of the rows in turn."""
    table, accuracies = pq.read_table(path), []
    x, y = np.column_stack(table.drop_columns("label").columns).astype(float), table["label"].to_numpy()
    quarters = np.random.default_rng(1).permutation(len(y)) % 4
    with tempfile.TemporaryDirectory() as scratch:
        train, test, models = (Path(scratch, f"{name}.parquet") for name in ("train", "test", "models"))
        for unseen in (quarters == quarter for quarter in range(4)):
            pq.write_table(table.filter(~unseen), train)
            pq.write_table(table.filter(unseen), test)
            rivals = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)), HistGradientBoostingClassifier(random_state=0)
            logistic, trees = (rival.fit(x[~unseen], y[~unseen]).score(x[unseen], y[unseen]) for rival in rivals)
            ours = []
            for basis in ("linear", "spline", "relu"):
                train_plabatch(binary, train, models, "--basis", basis)
                ours.append(accuracy_of(binary, models, test))
            accuracies.append([ours[0], logistic, *ours[1:], trees])
    return np.mean(accuracies, axis=0)


def main() -> None:
    known = [*DEFAULTS, "public"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plabatch", type=Path, help="the binary")
    parser.add_argument("data", type=Path, help="a folder in which to keep the workloads, which take 1.6 GB")
    parser.add_argument("--only", nargs="+", choices=known, default=known, metavar="NAME", help=", ".join(known))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows or groups")
    args = parser.parse_args()
    binary = args.plabatch.resolve()
    use_one_core()
    print_versions(binary)

    print()
    times = "plabatch", "tuned script", "ratio", "logistic regression", "ratio"
    print_row("workload", *times, "our accuracy", "the script's", "logistic regression's")
    print_row(*["---"] * 9)
    for name in (name for name in DEFAULTS if name in args.only):
        folder = args.data / f"defaults-{name}-{args.scale:g}"
        DEFAULTS[name].write(folder, args.scale)
        print_row(name, *race(binary, folder, name))

    if "public" in args.only:
        print()
        print_row("set", "plabatch", "logistic regression", "with `--basis spline`", "with `--basis relu`", "boosted trees")
        print_row(*["---"] * 6)
        rows = {path.stem: public_accuracies(binary, path) for path in sorted(PUBLIC_SETS.glob("*.parquet"))}
        for name, accuracies in (rows | {"mean": np.mean(list(rows.values()), axis=0)}).items():
            print_row(name, *(f"{accuracy:.1%}" for accuracy in accuracies))


if __name__ == "__main__":
    main()
