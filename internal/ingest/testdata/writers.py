"""Write one table into writers/, in forms that Arrow for Go cannot write. Run it in this folder."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = range(150)


def every(step: int, values: list) -> list:
    return [None if i % step == 1 else value for i, value in enumerate(values)]


data = pa.table(
    {
        "wide": pa.array(every(7, [i * 2654435761 % 2**32 - 2**31 for i in ROWS]), pa.int32()),
        "real": pa.array([i / 8 for i in ROWS], pa.float32()),
        "pair": pa.array(every(5, [[i, -i] for i in ROWS]), pa.list_(pa.int16())),
        "id": [f"row number {i:04}" for i in ROWS],
        "label": pa.array(["ab"[i % 2] for i in ROWS]).dictionary_encode(),
    }
)
duckdb.sql("COPY (FROM data) TO 'writers/duckdb-v2.parquet' (parquet_version v2)")
pl.from_arrow(data).write_ipc("writers/polars.arrow", compression="zstd")
pl.from_arrow(data).write_ipc_stream("writers/polars.arrows", compression="lz4")
pq.write_table(data, "writers/checksums.parquet", compression="none", write_page_checksum=True)
pq.write_table(
    data,
    "writers/deltas.parquet",
    use_dictionary=False,
    column_encoding={"wide": "DELTA_BINARY_PACKED", "real": "BYTE_STREAM_SPLIT", "id": "DELTA_BYTE_ARRAY"},
)
