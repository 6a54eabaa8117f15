"""Resident memory on a trace of 1 GB, or of as many as are given. The totals must be exact."""

import json
import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from built_traces import GIGABYTE, GIGABYTE_OF_JSON, Job, kineto_pieces, write, xplane_pieces
from harness import CACHE, COMMAND, MIB, Targets, measure_once


def hold(what: str, *arguments: str | Path) -> None:
    usage = measure_once([COMMAND, *arguments])
    targets.at_most(f"MiB for {what}, in {usage.wall_s:.1f} s", usage.peak_bytes / MIB, 256)


def check_totals(saved: Path, job: Job) -> None:
    document = json.loads(saved.read_text())
    kernels = document["tables"]["kernels"]
    assert sum(row["count"] for row in kernels) == job.kernels
    assert math.isclose(sum(row["time_s"] for row in kernels), job.kernel_time_s, rel_tol=1e-12)
    assert document["summary"]["matmul_flops"] == job.matmul_flops


def check(trace: Path, job: Job, framework: str) -> None:
    print(f"{trace.name}, {trace.stat().st_size / 1e9:.2f} GB, {job.kernels:,} kernels")
    for ending in ("json", "html", "pftrace", "sqlite"):
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            output = Path(folder, f"report.{ending}")
            hold(f".{ending}", "report", trace, "--strict", "-o", output)
            if ending == "json":
                check_totals(output, job)
    hold("--filter", "report", trace, "--filter", "gemm")
    hold("--threads 64", "report", trace, "--threads", "64")
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        sheets = ["--profile_path" if framework == "jax" else "--profile_json_path", trace]
        hold("TraceLens' sheets", "tracelens", framework, *sheets, "--output_csvs_dir", folder)


targets, size_gb = Targets(), int(sys.argv[1]) if sys.argv[1:] else 1
for unit, ending, pieces, framework in [
    (GIGABYTE, "xplane.pb", xplane_pieces, "jax"),
    (GIGABYTE_OF_JSON, "json", kineto_pieces, "pytorch"),
]:
    job = replace(unit, steps=size_gb * unit.steps)
    trace = write(CACHE / f"{size_gb}gb.{ending}", pieces(job))
    check(trace, job, framework)
    if size_gb > 1:
        trace.unlink()
targets.finish()
