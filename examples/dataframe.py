"""Pipes a pandas DataFrame through plabatch, as an Arrow stream each way."""

import subprocess

import pandas as pd
import pyarrow as pa


def predict(rows: pd.DataFrame, models: str) -> pd.DataFrame:
    table, stream = pa.Table.from_pandas(rows), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    command = ["plabatch", "predict", models, "-", "--out", "-"]
    done = subprocess.run(command, input=stream.getvalue().to_pybytes(), stdout=subprocess.PIPE, check=True)
    return pa.ipc.open_stream(done.stdout).read_pandas()
