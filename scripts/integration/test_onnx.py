"""ONNX Runtime must agree with `plabatch predict` on every row."""

import datetime
import itertools
import json
import os
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from common import ROOT, Case, plabatch, stores

onnxruntime.disable_telemetry_events()


class Agreement(Case):
    def compare(self, table: pa.Table, *flags: str, new: pa.Table | None = None) -> np.ndarray:
        """Train on the table, then compare on it or on new rows. Return the last classifier's labels."""
        data, rows, models, predictions = (self.folder / f"{name}.parquet" for name in ("data", "rows", "models", "out"))
        new = table if new is None else new
        pq.write_table(table, data)
        pq.write_table(new, rows)
        plabatch("train", data, "--out", models, "--force", *flags)
        plabatch("predict", models, rows, "--out", predictions)
        plabatch("export", models, "--out", self.folder / "onnx")
        wanted = pq.read_table(predictions)
        compared = 0
        for entry in json.loads((self.folder / "onnx/index.json").read_text())["classifiers"]:
            path = self.folder / "onnx" / entry["path"]
            onnx.checker.check_model(path, full_check=True)
            session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            names = json.loads(session.get_modelmeta().custom_metadata_map["features"])
            mine = np.full(len(new), True)
            for column, value in entry.get("key", {}).items():
                mine &= new[column].to_numpy().astype(str) == value
            x = np.column_stack([new[name].to_numpy().astype(np.float64) for name in names])[mine]
            labels, scores = session.run(None, {session.get_inputs()[0].name: x})

            classes = wanted["label_prediction"].filter(mine)
            if entry.get("against_rest"):
                classes = classes.is_valid()
            elif pa.types.is_temporal(classes.type):
                classes = classes.cast(pa.string())
            np.testing.assert_array_equal(labels, classes.to_numpy(), strict=True)
            expected = wanted["label_score"].filter(mine).to_numpy()
            np.testing.assert_allclose(scores, expected, rtol=1e-6, atol=1e-9 * np.abs(expected).max())
            compared += len(labels)
        self.assertEqual(compared, len(new))
        return labels

    def test_data_sets(self) -> None:
        paths = [ROOT / "examples/iris.parquet"]
        if folder := os.environ.get("PLABATCH_DATA"):
            paths += sorted(Path(folder).glob("*.parquet"))
        variants = [[], ["--multiclass=ovo", "--prove=off"], ["--basis=poly2", "--prove=off", "--epochs=3"]]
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
