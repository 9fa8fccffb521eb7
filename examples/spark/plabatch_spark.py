"""Train plabatch's models on Spark, a partition of groups to each task.

Spark moves the rows. Each task pipes its partition through `plabatch train - --out - --disjoint`, and the
driver joins the results with `plabatch merge --disjoint`.
The driver and every executor need plabatch, pyarrow and pandas.
"""

import contextlib
import csv
import functools
import io
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame

# Executors then need no copy of this file.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def train(
    rows: DataFrame,
    out: str,
    *,
    label: str,
    by: Sequence[str],
    classes: Sequence[str | int | bool],
    row_id: str,
    flags: Sequence[str] = (),
    partitions: int | None = None,
    binary: str = "plabatch",
) -> None:
    """Write the models of each group to `out`, a path on the driver or an s3:// URL.

    `classes` lists every value of the label, since a partition may not see them all. `row_id` names a unique
    column: it orders each group's rows, so that the weights repeat, and it names the witness rows. `flags` are
    further flags of `plabatch train`.
    """
    if not by:
        raise ValueError("by needs a column: one model cannot be split among tasks")
    command = [binary, "train", "-", "--out", "-", "--disjoint", "--quiet", f"--label={_listed([label])}", f"--by={_listed(by)}"]
    command += [f"--classes={_listed(classes)}", f"--id={row_id}", *flags]
    keys = [_quoted(name) for name in by]
    grouped = rows.repartition(partitions, *keys) if partitions else rows.repartition(*keys)
    ordered = grouped.sortWithinPartitions(*keys, _quoted(row_id))
    streams = ordered.mapInArrow(functools.partial(_train_partition, command), "models binary").collect()
    if not streams:
        raise ValueError("there are no rows to train on")

    with tempfile.TemporaryDirectory() as folder:
        for number, stream in enumerate(streams):
            Path(folder, f"part-{number:06}.arrows").write_bytes(stream.models)
        merged = subprocess.run([binary, "merge", "--disjoint", "--quiet", folder, f"--out={out}"], capture_output=True)
    _check(merged.returncode, merged.stderr)


def _train_partition(command: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield one row, the partition's models as an Arrow stream, or nothing if it has no rows."""
    batches = (batch for batch in batches if batch.num_rows)
    first = next(batches, None)
    if first is None:
        return
    workers = f"--workers={TaskContext.get().cpus()}"
    # Its outputs go to files, so that neither side waits on a full pipe.
    with tempfile.TemporaryFile() as models, tempfile.TemporaryFile() as messages:
        process = subprocess.Popen([*command, workers], stdin=subprocess.PIPE, stdout=models, stderr=messages)
        try:
            # If plabatch stops reading, its own message says why.
            with contextlib.suppress(BrokenPipeError), process.stdin, pa.ipc.new_stream(process.stdin, first.schema) as pipe:
                for batch in itertools.chain([first], batches):
                    pipe.write_batch(batch)
            process.wait()
        finally:
            process.kill()
        messages.seek(0)
        _check(process.returncode, messages.read())
        models.seek(0)
        yield pa.record_batch({"models": pa.array([models.read()], pa.binary())})


def _check(code: int, messages: bytes) -> None:
    if code != 0:
        raise RuntimeError(f"{messages.decode(errors='replace').strip()} (exit code {code})")


def _listed(values: Sequence[str | int | bool]) -> str:
    """Join values as a flag that takes a list reads them: as a line of CSV."""
    line = io.StringIO()
    csv.writer(line).writerow(str(value).lower() if isinstance(value, bool) else value for value in values)
    return line.getvalue().removesuffix("\r\n")


def _quoted(column: str) -> str:
    """Keep Spark from reading a dot in a column's name as a field of a struct."""
    return "`" + column.replace("`", "``") + "`"
