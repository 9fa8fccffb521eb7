"""examples/spark must give a single run's models, on real executors."""

import os
import sys
import tempfile
import unittest
from pathlib import Path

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
        single = self.folder / "single.parquet"
        self.train(self.spark.read.parquet(str(self.data)).repartition(5), "--epochs=10", "--seed=1,2")
        plabatch("train", self.data, "--by=store", "--id=id", "--epochs=10", "--seed=1,2", "--out", single)

        got, wanted = (pq.read_table(path).drop_columns("checksum").to_pylist() for path in (self.out, single))
        for model in got + wanted:
            model["witness"] = [row["id"] for row in model["witness"] or []]
        self.assertEqual(len(got), 12 * 3 * 2)
        self.assertEqual(got, wanted)

        for models in (self.out, single):
            plabatch("predict", models, self.data, "--out", models.with_suffix(".predictions"))
        self.assertEqual(pq.read_table(self.out.with_suffix(".predictions")), pq.read_table(single.with_suffix(".predictions")))

    def test_a_failing_task_shows_the_message(self) -> None:
        rows = self.spark.read.parquet(str(self.data))
        with self.assertRaisesRegex(PythonException, r"plabatch: .*white.*exit code"):
            self.train(rows, classes=CLASSES[:2])
        # Here plabatch stops before it has read its input.
        with self.assertRaisesRegex(PythonException, r"plabatch: .*--epochs.*exit code 2"):
            self.train(rows, "--epochs=0")
        self.assertFalse(self.out.exists())


if __name__ == "__main__":
    unittest.main(warnings="ignore")  # PySpark leaves sockets to the garbage collector
