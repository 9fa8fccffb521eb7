"""Write polars' 128-bit integers into types/, before columns that must still be read. Run it in this folder."""

import datetime

import polars as pl

frame = pl.DataFrame(
    {
        "odd": pl.Series([1, 2, 3], dtype=pl.Int128),
        "words": [["a", "a word too long to lie in its view"], [], None],
        "wait": [datetime.timedelta(seconds=s) for s in (1, 2, 1)],
        "x": [1.0, 2.0, 3.0],
        "label": [0, 1, 1],
    }
)
frame.write_ipc("types/int128.arrow")
frame.write_parquet("types/int128.parquet")
