"""Runs the guide's pandas and DuckDB examples, and compares them with predict."""

import os
import runpy
import subprocess
import tempfile
import unittest
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


class Guide(unittest.TestCase):
    def setUp(self):
        os.environ["PATH"] = f"{Path(os.environ['PLABATCH']).parent}{os.pathsep}{os.environ['PATH']}"
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(os.chdir, EXAMPLES)
        Path("examples").symlink_to(EXAMPLES)
        for command in (
            "train examples/churn.csv --label Churn --id CustomerID --folds 5 --threshold recall=0.8 --out churn.parquet",
            "predict churn.parquet examples/churn.csv --out risk.parquet",
        ):
            subprocess.run(["plabatch", *command.split(), "--quiet"], check=True)
        self.want = pd.read_parquet("risk.parquet")

    def test_a_dataframe_gets_the_predictions_of_its_file(self):
        predict = runpy.run_path("examples/dataframe.py")["predict"]
        pd.testing.assert_frame_equal(predict(pd.read_csv("examples/churn.csv"), "churn.parquet"), self.want, check_dtype=False)

    def test_sql_gives_the_same_scores(self):
        scores = duckdb.sql(Path("examples/score.sql").read_text()).df().set_index("CustomerID").score
        np.testing.assert_allclose(scores[self.want.CustomerID], self.want.Churn_score, atol=1e-9)


if __name__ == "__main__":
    unittest.main()
