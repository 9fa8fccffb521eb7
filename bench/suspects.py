"""Plants wrong labels, and counts how many plabatch and cleanlab find in as many rows.

    python bench/suspects.py BINARY FILE[:LABEL]... [--share 0.05] [--seeds 5]

It needs cleanlab and pyarrow. A file is Parquet or CSV, and its label is "label" unless named.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from cleanlab.rank import get_label_quality_scores
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def plant(frame: pd.DataFrame, label: str, share: float, seed: int) -> tuple[pd.DataFrame, set[int]]:
    """Moves a share of the rows to another class, chosen at random."""
    rng = np.random.default_rng(seed)
    classes, codes = np.unique(frame[label].to_numpy(), return_inverse=True)
    rows = rng.choice(len(frame), round(share * len(frame)), replace=False)
    codes[rows] = (codes[rows] + rng.integers(1, len(classes), len(rows))) % len(classes)
    return frame.assign(**{label: classes[codes]}), set(rows)


def by_cleanlab(path: Path, label: str, top: int) -> tuple[set[int], float]:
    """Returns the top rows and the seconds taken, which leave out Python's start and imports."""
    started = time.perf_counter()
    frame = pd.read_parquet(path)
    x, y = frame.drop(columns=label), np.unique(frame[label].to_numpy(), return_inverse=True)[1]
    numbers = list(x.select_dtypes(["number", "bool"]))
    bags = [(CountVectorizer(analyzer=list, binary=True), name) for name in x if isinstance(x[name].iloc[0], np.ndarray)]
    encode = make_column_transformer((make_pipeline(SimpleImputer(), StandardScaler()), numbers), *bags, remainder=OneHotEncoder())
    probabilities = cross_val_predict(LogisticRegression(max_iter=500), encode.fit_transform(x), y, cv=5, method="predict_proba")
    rows = np.argsort(get_label_quality_scores(y, probabilities))[:top]
    return set(rows), time.perf_counter() - started


def by_plabatch(binary: Path, path: Path, label: str, top: int) -> tuple[set[int], float]:
    """Returns the top rows, and the seconds that the suspects command took."""
    models, out = path.with_name("models.parquet"), path.with_name("suspects.parquet")
    features = ",".join(name for name in pq.read_schema(path).names if name != label)
    flags = ["--label", label, "--features", features, "--missing", "mean", "--force", "--quiet"]
    subprocess.run([binary, "train", path, "--out", models, *flags], check=True)
    started = time.perf_counter()
    subprocess.run([binary, "suspects", models, path, "--top", str(top), "--out", out, "--quiet"], check=True)
    seconds = time.perf_counter() - started
    return set(pd.read_parquet(out)["row"]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--share", type=float, default=0.05, help="of the labels to make wrong")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| data | rows | plabatch finds | cleanlab finds | plabatch | cleanlab |\n| --- | --: | --: | --: | --: | --: |")
    for spec in args.files:
        name, _, label = spec.partition(":")
        label = label or "label"
        clean = pd.read_csv(name) if name.endswith(".csv") else pd.read_parquet(name)
        results = []
        for seed in range(args.seeds):
            frame, wrong = plant(clean, label, args.share, seed)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "data.parquet")
                frame.to_parquet(path, index=False)
                ours, our_seconds = by_plabatch(args.binary.resolve(), path, label, len(wrong))
                theirs, their_seconds = by_cleanlab(path, label, len(wrong))
            results.append((len(ours & wrong) / len(wrong), len(theirs & wrong) / len(wrong), our_seconds, their_seconds))
        found, seconds = np.mean(results, axis=0)[:2], np.median(results, axis=0)[2:]
        print(f"| {Path(name).stem} | {len(clean):,} | {found[0]:.1%} | {found[1]:.1%} | {seconds[0]:.3f} s | {seconds[1]:.3f} s |", flush=True)


if __name__ == "__main__":
    main()
