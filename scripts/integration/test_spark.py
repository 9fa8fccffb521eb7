"""examples/spark must give a single run's models, on real executors."""

import os
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from common import BINARY, ROOT, Case, plabatch, stores
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession

sys.path.append(str(ROOT / "examples/spark"))
import plabatch_spark  # noqa: E402

CLASSES = ["gold", "red, dark", "white"]


class Training(Case):
    spark: SparkSession

    @classmethod
    def setUpClass(cls) -> None:
        scratch = cls.enterClassContext(tempfile.TemporaryDirectory())
        os.environ.update(
            SPARK_LOCAL_IP="127.0.0.1",
            SPARK_HOME=str(Path(pyspark.__file__).parent),
            SPARK_SCALA_VERSION="2.13",
            SPARK_LOCAL_DIRS=scratch,
            PYSPARK_PYTHON=sys.executable,
        )
        settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.log.level": "OFF"}
        settings |= {"spark.task.maxFailures": 1, "spark.sql.warehouse.dir": scratch}
        cls.spark = cls.enterClassContext(SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate())

    def setUp(self) -> None:
        super().setUp()
        self.data, self.out = self.folder / "data.parquet", self.folder / "spark.parquet"
        pq.write_table(stores(20_000, 12), self.data)

    def train(self, rows: DataFrame, *flags: str, classes: list[str] = CLASSES) -> None:
        # More partitions than groups: some are empty, and some hold several.
        plabatch_spark.train(
            rows, str(self.out), label="label", by=["store"], classes=classes, row_id="id", flags=flags, partitions=16, binary=BINARY
        )

    def test_same_models_as_a_single_run(self) -> None:
        self.compare("--epochs=10", "--seed=1,2", models=12 * 3 * 2)

    def test_partitions_that_see_different_values(self) -> None:
        table = pq.read_table(self.data)
        store, row = table["store"].to_numpy(), table["id"].to_numpy()
        for name, column in {
            "town": pa.array([f"town {s + i % 3}" for s, i in zip(store, row)]),
            "counts": pa.array([[(f"k{s}", 1.0)] for s in store], pa.map_(pa.string(), pa.float64())),
            "plan": pa.array(np.array(["a", "b"])[row % 2], mask=(store == 3) & (row % 5 == 0)),
            "age": pa.array(row % 7.0, mask=(store == 4) & (row % 5 == 0)),
        }.items():
            table = table.append_column(name, column)
        pq.write_table(table, self.data)
        self.compare("--categorical=plan", "--missing=flag", "--basis=relu", "--units=32", "--folds=3", models=12 * 3)

    def compare(self, *flags: str, models: int) -> None:
        single = self.folder / "single.parquet"
        self.train(self.spark.read.parquet(str(self.data)).repartition(5), *flags)
        plabatch("train", self.data, "--by=store", "--id=id", "--disjoint", *flags, "--out", single)

        got, wanted = (pq.read_table(path).drop_columns("checksum").to_pylist() for path in (self.out, single))
        for model in got + wanted:
            model["witness"] = [row["id"] for row in model["witness"] or []]
        self.assertEqual(len(got), models)
        self.assertEqual(got, wanted)

        for path in (self.out, single):
            plabatch("predict", path, self.data, "--out", path.with_suffix(".predictions"))
        self.assertEqual(pq.read_table(self.out.with_suffix(".predictions")), pq.read_table(single.with_suffix(".predictions")))

    def test_a_failing_task_shows_the_message(self) -> None:
        rows = self.spark.read.parquet(str(self.data))
        with self.assertRaisesRegex(PythonException, r"plabatch: .*white.*exit code"):
            self.train(rows, classes=CLASSES[:2])
        # Here plabatch stops before it has read its input.
        with self.assertRaisesRegex(PythonException, r"plabatch: .*--fallback.*exit code 2"):
            self.train(rows, "--fallback=50")
        self.assertFalse(self.out.exists())


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # PySpark leaves sockets to the garbage collector
