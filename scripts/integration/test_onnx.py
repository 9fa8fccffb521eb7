"""ONNX Runtime must agree with `plabatch predict` on every row."""

import datetime
import itertools
import json
import os
import re
import unittest
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from common import ROOT, Case, plabatch, stores

onnxruntime.disable_telemetry_events()

TYPES = {"double": np.float64, "int64": np.int64, "string": object}


def feature(table: pa.Table, name: str) -> np.ndarray:
    """Build one feature from its name, as the manual describes it."""
    if name in table.column_names:
        return table[name].to_numpy().astype(np.float64)
    column, rest = next((c, name.removeprefix(c)) for c in table.column_names if re.match(re.escape(c) + r"(=|\[| is )", name))
    cells = table[column].to_pylist()
    if rest == " is null":
        return np.array([cell is None for cell in cells], np.float64)
    if rest == " is missing":
        return np.array([cell is None or not np.isfinite(np.array(cell, np.float64)).all() for cell in cells], np.float64)
    if rest.startswith("="):
        lists = [cell if isinstance(cell, list) else [cell] for cell in cells]
        return np.array([rest[1:] in [str(v).lower() if isinstance(v, bool) else str(v) for v in cell] for cell in lists], np.float64)
    if pa.types.is_map(table[column].type):
        return np.array([dict(cell or []).get(rest[1:-1], 0) for cell in cells], np.float64)
    return np.array([cell and cell[int(rest[1:-1])] for cell in cells], np.float64)


def raw_input(table: pa.Table, described: dict[str, str]) -> np.ndarray:
    """Build one input of the graph that takes raw columns."""
    cells, holds, null = table[described["column"]].to_pylist(), described["holds"], described.get("null")
    kind = TYPES[described["type"]]
    if holds in ("number", "category"):
        return np.array([null if cell is None else cell for cell in cells], kind)
    if holds in ("keys", "values"):
        cells = [[pair[holds == "values"] for pair in cell or []] for cell in cells]
    lists, padding = [cell or [] for cell in cells], 0 if holds == "values" else null
    width = max(map(len, lists))
    return np.array([[null if v is None else v for v in cell] + [padding] * (width - len(cell)) for cell in lists], kind)


def assorted(rows: int, levels: int, seed: int) -> pa.Table:
    """Return columns of every kind, with nulls and repeats. The categories have so many levels."""
    rng = np.random.default_rng(seed)
    table = stores(rows, 6, seed)
    codes = np.unique(table["label"], return_inverse=True)[1]

    def hint(row: int) -> int:
        return int(3 * rng.integers(levels // 3) + (codes[row] if rng.random() < 0.7 else rng.integers(3)))

    def column(cell: Callable[[int], object], kind: pa.DataType | None = None) -> pa.Array:
        return pa.array([None if rng.random() < 0.1 else cell(row) for row in range(rows)], kind)

    added = {
        "score": column(lambda row: rng.normal(codes[row])),  # an output has this name too
        "v": column(lambda row: [rng.normal(), rng.normal() if row % 9 else np.nan]),
        "town": column(lambda row: ["", "(null)", f"t{hint(row)}"][min(row % 20, 2)]),
        "code": column(lambda row: hint(row) - 3),
        "paid": column(lambda row: hint(row) % 3 == 0),
        "words": column(lambda row: [f"w{hint(row)}" for _ in range(row % 5)] * (1 + row % 2)),
        "counts": column(lambda row: [(f"k{hint(row)}", rng.random() if row % 7 else np.nan) for _ in range(row % 4)], pa.map_(pa.string(), pa.float64())),
    }
    return pa.table(dict(zip(table.column_names, table.columns)) | added)


class Agreement(Case):
    def compare(self, table: pa.Table, *flags: str, new: pa.Table | None = None, features: bool = True) -> np.ndarray:
        """Train on the table, then compare on it or on new rows. Return the last classifier's labels."""
        data, rows, models, predictions = (self.folder / f"{name}.parquet" for name in ("data", "rows", "models", "out"))
        new = table if new is None else new
        pq.write_table(table, data)
        pq.write_table(new, rows)
        plabatch("train", data, "--out", models, "--force", *flags)
        plabatch("predict", models, rows, "--out", predictions, *["--all-classes"] * ("--folds=3" in flags))
        plabatch("export", models, "--out", self.folder / "onnx")
        wanted, index = pq.read_table(predictions), json.loads((self.folder / "onnx/index.json").read_text())
        left = np.full(len(new), True)
        for entry in sorted(index["classifiers"], key=lambda entry: "fallback" in entry):
            mine = left.copy()
            for column, value in entry.get("key", {}).items():
                mine &= new[column].to_numpy().astype(str) == value
            left &= ~mine
            self.assertTrue(mine.any(), entry["classifier"])
            own, session = new.filter(mine), self.session(entry["path"])
            if features:
                names = json.loads(session.get_modelmeta().custom_metadata_map["features"])
                outputs = session.run(None, {"features": np.column_stack([feature(own, name) for name in names])})
                self.agree(entry, outputs, wanted.filter(mine))
            if "columns_path" in entry:
                outputs = self.session(entry["columns_path"]).run(None, {i["name"]: raw_input(own, i) for i in index["inputs"]})
                self.agree(entry, outputs, wanted.filter(mine))
        self.assertFalse(left.any())
        return outputs[0]

    def session(self, name: str) -> onnxruntime.InferenceSession:
        onnx.checker.check_model(self.folder / "onnx" / name, full_check=True)
        session = onnxruntime.InferenceSession(self.folder / "onnx" / name, providers=["CPUExecutionProvider"])
        self.check_empty_batch(session)
        return session

    def check_empty_batch(self, session: onnxruntime.InferenceSession) -> None:
        def shape(port: onnxruntime.NodeArg, width: int) -> tuple[int, ...]:
            return (0, *(size if isinstance(size, int) else width for size in port.shape[1:]))

        for width in (0, 3):
            outputs = session.run(None, {i.name: np.empty(shape(i, width), TYPES[i.type[7:-1]]) for i in session.get_inputs()})
            self.assertEqual([output.shape for output in outputs], [shape(o, width) for o in session.get_outputs()])

    def agree(self, entry: dict[str, object], outputs: list[np.ndarray], wanted: pa.Table) -> None:
        labels, scores, *probabilities = outputs
        classes = wanted["label_prediction"]
        if entry.get("against_rest"):
            classes = classes.is_valid()
        elif pa.types.is_temporal(classes.type):
            classes = classes.cast(pa.string())
        np.testing.assert_array_equal(labels, classes.to_numpy(), strict=True)
        expected = wanted["label_score"].to_numpy()
        np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-11 * np.abs(expected).max())
        self.assertEqual(bool(probabilities), "label_probability" in wanted.column_names)
        if probabilities:
            maps = [{str(key): share for key, share in row} for row in wanted["label_probabilities"].to_pylist()]
            np.testing.assert_allclose(probabilities[0], wanted["label_probability"].to_numpy(), rtol=1e-8)
            np.testing.assert_allclose(probabilities[1], [[row[name] for name in entry["classes"]] for row in maps], rtol=1e-8)

    def test_data_sets(self) -> None:
        paths = [ROOT / "examples/iris.parquet"]
        if folder := os.environ.get("PLABATCH_DATA"):
            paths += sorted(Path(folder).glob("*.parquet"))
        variants = [[], ["--multiclass=ovr", "--prove=off"], ["--basis=poly2", "--prove=off", "--epochs=3"], ["--basis=relu", "--units=200"]]
        variants.append(["--basis=spline", "--prove=off"])
        rows = 0
        for path, flags in itertools.product(paths, variants):
            with self.subTest(path.name, flags=flags):
                table = pq.read_table(path)
                self.compare(table, *flags)
                rows += len(table)
        print(f"{rows:,} rows of {len(paths)} data sets agree", end=" ", flush=True)

    def test_groups_with_absent_classes(self) -> None:
        table = stores(900, 5)
        lone = table.slice(0, 9).set_column(1, "store", [[9] * 9]).set_column(6, "label", [["gold"] * 9])
        for multiclass in ("ovr", "ovo"):
            self.compare(pa.concat_tables([table, lone]), "--by=store", "--id=id", "--multiclass", multiclass)

    def test_fill_and_cubic_basis(self) -> None:
        table = stores(600, 1).drop_columns("store")
        table = table.set_column(5, "label", stores(600, 9)["label"])
        holes = np.where(np.arange(600) % 7 == 0, np.nan, np.where(np.arange(600) % 11 == 0, np.inf, table["x1"].to_numpy()))
        for multiclass in ("ovr", "ovo"):
            flags = ["--id=id", "--missing=mean", "--basis=poly3", "--prove=off", "--multiclass", multiclass]
            self.compare(table.set_column(2, "x1", [holes]), *flags)

    def test_one_class_against_the_rest(self) -> None:
        labels = self.compare(stores(300, 9), "--exclude=store,id", "--positive=white")
        self.assertEqual(set(labels), {False, True})

    def test_probabilities(self) -> None:
        table = stores(900, 5)
        lone = table.slice(0, 9).set_column(1, "store", [[9] * 9]).set_column(6, "label", [["gold"] * 9])
        for flags in (["--multiclass=ovr"], ["--multiclass=ovo"], ["--positive=red, dark"]):
            with self.subTest(flags):
                self.compare(pa.concat_tables([table, lone]), "--by=store", "--id=id", "--folds=3", *flags)
        self.compare(stores(300, 1), "--exclude=store,id", "--folds=3")
        self.compare(stores(300, 1), "--exclude=store,id", "--folds=3", "--threshold=recall=0.9")

    def test_fallback(self) -> None:
        table = pa.concat_tables([stores(900, 3), stores(60, 6, 1)])
        self.compare(table, "--by=store", "--exclude=id", "--fallback=50", "--folds=3", new=stores(400, 8, 2))

    def test_raw_columns(self) -> None:
        # With few levels the columns are dense, and with more they are sparse. The new rows have unseen values.
        flags = ["--id=id", "--categorical=town,code,paid,words", "--prove=off"]
        for levels, more in itertools.product((6, 90), ("--missing=flag", "--basis=relu", "--basis=spline", "--by=store", "--folds=3")):
            with self.subTest(more, levels=levels):
                self.compare(assorted(900, levels, 0), *flags, "--missing=mean", more, new=assorted(150, levels + 3, 1))
        self.compare(assorted(900, 90, 0), "--features=words", "--categorical=words")

    def test_a_large_vocabulary(self) -> None:
        rng = np.random.default_rng(0)
        label, store = rng.integers(2, size=20_000), np.minimum(np.arange(20_000) // 20, 1)
        words = [[f"w{word}" for word in row] for row in 2 * rng.integers(110_000, size=(20_000, 30)) + label[:, None]]
        table = pa.table({"store": store, "words": words, "label": label})
        self.compare(table, "--by=store", "--categorical=words", "--prove=off", features=False)
        small = next((self.folder / "onnx").glob("store_0*[0-9a-f].onnx"))
        names = json.loads(self.session(small.name).get_modelmeta().custom_metadata_map["features"])
        self.assertLessEqual(set(names), {f"words={word}" for row in words[:20] for word in row})

    def test_ties(self) -> None:
        # Small integers keep every score exact, and put many rows on a plane or between two classes.
        rng = np.random.default_rng(1)
        grid = np.array(list(itertools.product(range(-6, 7), repeat=2)))
        new = pa.table({"a": grid[:, 0], "b": grid[:, 1]})
        for classes, multiclass, _ in itertools.product((2, 4), ("ovr", "ovo"), range(4)):
            table = pa.table({"a": rng.integers(-1, 2, 40), "b": rng.integers(-1, 2, 40), "label": np.arange(40) % classes})
            self.compare(table, "--rule=classic", "--scale=none", "--prove=off", "--multiclass", multiclass, new=new)

    def test_label_types(self) -> None:
        numbers = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64"]
        labels = [pa.array(np.array([3, 3, 100, 100], kind)) for kind in numbers]
        labels += [pa.array([True, True, False, False]), pa.array([datetime.date(2020, 1, day) for day in (1, 1, 2, 2)])]
        for label in labels:
            with self.subTest(label.type):
                self.compare(pa.table({"x": [0.0, 1, 5, 6], "label": label}))


if __name__ == "__main__":
    unittest.main()
