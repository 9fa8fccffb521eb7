"""Write columns of unusual types into types/, each beside x and label. Run it in this folder."""

import datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

COMMON = {"x": [1.0, 2.0, 3.0], "label": [0, 1, 1]}

duckdb.sql(
    """COPY (SELECT i::DOUBLE AS x, (i > 1)::INT AS label, {'a': i, 'b': {'c': 'text'}}::VARIANT AS odd FROM range(1, 4) t(i))
    TO 'types/variant.parquet'"""
)

frame = pd.DataFrame({**COMMON, "month": pd.period_range("2024-01", periods=3, freq="M")})
frame["wait"] = pd.Categorical(pd.to_timedelta([1, 2, 1], unit="s"))
frame.to_parquet("types/pandas.parquet")
frame["bin"] = pd.cut([0.5, 9, 1.5], [0, 1, 2])
frame.to_feather("types/pandas.feather")

moments = pa.array([datetime.datetime(9999, 12, 31), None, datetime.datetime(1500, 1, 2, 3, 4, 5, 6)])
spark = pa.table({**COMMON, "until": moments, "event": pa.StructArray.from_arrays([moments], ["at"])})
pq.write_table(spark, "types/int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)

flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 1, -7], pa.int8()))
flagged = pa.table({**COMMON, "bare": flags})
pq.write_table(flagged.append_column(pa.field("tagged", pa.bool8(), metadata={"PARQUET:field_id": "1"}), flags), "types/bool8.parquet")
