"""Times plabatch and its peers on the same work, on one core, and prints Markdown tables.

A ratio is the peer's time over plabatch's. Each time is the best of several runs, and the peers are
not charged for starting Python. A job is reading, training and counting errors. The time for the
epochs is that of a whole run less that of a run of one epoch.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import sklearn
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import peers
from workloads import PROVING, TRAINING, Workload

TEXTBOOK = "--rule classic --scale none --order cyclic --prove off".split()
MOST_RUNS, ENOUGH_SECONDS = 5, 6
T = TypeVar("T")


def fastest(work: Callable[[], T]) -> tuple[float, T]:
    times: list[float] = []
    while True:
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        if len(times) == MOST_RUNS or sum(times) > ENOUGH_SECONDS:
            return min(times), result
        del result  # so that the next run can reuse its memory


def run_plabatch(binary: Path, folder: Path, flags: list[str]) -> tuple[float, dict[str, list]]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "models.parquet")
        # Without --force, every run but the first would reuse the models.
        command = [str(binary), "train", str(folder), "--label", "label*", "--out", str(out), "--force", "--quiet"]
        seconds, _ = fastest(lambda: subprocess.run(command + flags, check=True))
        return seconds, pq.read_table(out, columns=["updates", "verdict"]).to_pydict()


def race_training(binary: Path, folder: Path, workload: Workload) -> list[str]:
    reading, problems = fastest(lambda: peers.read(folder))
    c_first, _ = fastest(lambda: [peers.train_in_c(p, 1) for p in problems])
    c, runs = fastest(lambda: [peers.train_in_c(p, workload.epochs) for p in problems])
    counting, _ = fastest(lambda: [peers.count_errors(p, run.plane) for p, run in zip(problems, runs)])
    # scikit-learn would go on after a clean epoch, so it is told how many are needed.
    precise = [peers.train_in_c(p, workload.epochs, precise=True) for p in problems]
    scikit, _ = fastest(lambda: [peers.train_in_scikit(p, run.epochs) for p, run in zip(problems, precise)])
    # One wrongly rounded sign can move convergence by many epochs, so C is charged for the precise number.
    c *= sum(run.epochs for run in precise) / sum(run.epochs for run in runs)

    flags = [*workload.flags, *TEXTBOOK, "--epochs"]
    first, _ = run_plabatch(binary, folder, [*flags, "1"])
    job, models = run_plabatch(binary, folder, [*flags, str(workload.epochs)])
    ours, theirs = sum(models["updates"]), sum(run.updates for run in precise)
    if len(models["updates"]) != len(problems) or abs(ours - theirs) > theirs / 1000:
        sys.exit(f"{folder.name}: plabatch made {ours} updates and C made {theirs}, which is not the same work")
    c_job, scikit_job = reading + c + counting, reading + scikit + counting
    return [
        f"{len(problems):,}",
        *(f"{seconds:.2f} s" for seconds in (job, c_job, scikit_job)),
        *(ratio(*pair) for pair in ((c - c_first, job - first), (c_job, job), (scikit_job, job))),
    ]


def race_proving(binary: Path, folder: Path, workload: Workload) -> list[str]:
    highs, theirs = fastest(lambda: [peers.prove_in_highs(p) for p in peers.read(folder)])
    job, models = run_plabatch(binary, folder, [*workload.flags, "--prove", "full"])
    ours = models["verdict"]
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))
    counts = (ours.count("separable"), ours.count("non-separable"), same)
    return [*(f"{count:,}" for count in counts), f"{job:.2f} s", f"{highs:.2f} s", ratio(highs, job)]


def ratio(theirs: float, ours: float) -> str:
    """On a small scale, a difference of two times can be all noise."""
    return f"{theirs / ours:.1f}×" if min(theirs, ours) > 0.001 else "too short"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_versions(binary: Path) -> None:
    def first_line(*command: str) -> str:
        return subprocess.check_output(command, text=True).splitlines()[0]

    cpu = first_line("grep", "model name", "/proc/cpuinfo").partition(": ")[2]
    packages = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "pyarrow", "numpy", "scipy"))
    print(f"One core of {cpu}; {first_line(str(binary), '--version')}; {first_line('cc', '--version')};")
    print(f"Python {platform.python_version()}, {packages} (whose HiGHS is used).")


def use_one_core() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # plabatch inherits this
    pa.set_cpu_count(1)
    threadpool_limits(1)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    warnings.simplefilter("ignore", ConvergenceWarning)


def main() -> None:
    known = [*TRAINING, *PROVING]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plabatch", type=Path, help="the binary")
    parser.add_argument("data", type=Path, help="a folder in which to keep the workloads, which take 1.5 GB")
    parser.add_argument("--only", nargs="+", choices=known, default=known, metavar="NAME", help=", ".join(known))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows, groups or files")
    args = parser.parse_args()
    binary = args.plabatch.resolve()

    use_one_core()
    print_versions(binary)
    for workloads, race, headings in (
        (TRAINING, race_training, "models, plabatch, C, scikit-learn, epochs vs C, job vs C, job vs scikit-learn"),
        (PROVING, race_proving, "separable, non-separable, same verdict, plabatch, HiGHS, job vs HiGHS"),
    ):
        chosen = [name for name in workloads if name in args.only]
        if chosen:
            columns = ["workload", *headings.split(", ")]
            print()
            print_row(*columns)
            print_row(*["---"] * len(columns))
        for name in chosen:
            folder = args.data / f"{name}-{args.scale:g}"
            workloads[name].write(folder, args.scale)
            print_row(name, *race(binary, folder, workloads[name]))


if __name__ == "__main__":
    main()
