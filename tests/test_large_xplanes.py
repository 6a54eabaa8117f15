"""Lines that are scanned in many chunks, and devices that are linked side by side."""

import os
import random

import pytest

from builders.wire import field, message
from builders.xspace import Space
from support import by, codes, report, total, us

pytestmark = pytest.mark.slow

STEPS, OPS, STEP_US, COPY_US = 40, 70, 1000, 4


def duration_us(gpu, op):
    return 1 + (gpu + op) % 9


def job_of(gpus):
    """Each GPU starts later than the one after it, and copies on a stream of its own."""
    space, serial = Space(), 0
    for step in range(STEPS):
        space.host.event("main", "train", step * STEP_US, STEP_US - 1, step_num=step, _r=1)
        for gpu in range(gpus):
            for op in range(OPS):
                at, serial = step * STEP_US + 12 * op + (gpus - gpu), serial + 1
                space.host.event(f"runner/{gpu}", "cuLaunchKernel", at, 1, correlation_id=serial)
                length = duration_us(gpu, op)
                space.kernel("k", at + 2, length, f"op.{op}", gpu=gpu, correlation_id=serial)
            details = "kind_src:pinned kind_dst:device size:4096"
            at = step * STEP_US + 900
            space.kernel("MemcpyH2D", at, COPY_US, gpu=gpu, stream=2, memcpy_details=details)
    return space


@pytest.mark.parametrize("gpus", [20, 33])
def test_many_devices_add_up_alike_on_any_number_of_threads(gpus, tmp_path):
    path = job_of(gpus).save(tmp_path / "job.xplane.pb")
    alone = report(path, "--threads=1")
    tables = alone["tables"]
    for op in range(OPS):
        row = by(tables["ops"], "name")[f"op.{op}"]
        time_us = STEPS * sum(duration_us(gpu, op) for gpu in range(gpus))
        assert (row["count"], row["time_s"]) == (STEPS * gpus, us(time_us))
    for gpu in range(gpus):
        row = by(tables["timeline"], "device")[f"GPU:{gpu}"]
        waits = [wait for wait in tables["waits"] if wait["device"] == f"GPU:{gpu}"]
        assert row["compute_s"] == us(STEPS * sum(duration_us(gpu, op) for op in range(OPS)))
        assert row["exposed_memcpy_s"] == us(STEPS * COPY_US)
        assert total(waits, "time_s") == pytest.approx(row["idle_s"])
    assert [step["events"] for step in tables["steps"]] == STEPS * [gpus * (OPS + 1)]
    assert [program["runs"] for program in tables["programs"]] == [STEPS * gpus]
    spilling = os.environ | {"ROOFTRACE_HEAP_MIB": "0", "TMPDIR": str(tmp_path)}
    assert report(path, "--threads=2") == alone
    assert report(path, "--threads=7", env=spilling) == alone


@pytest.mark.parametrize("ops", [127, 128, 129, 1000])
def test_a_table_that_is_printed_in_pieces_keeps_its_rows_in_order(analyse, ops):
    space = Space()
    for op in range(ops):
        space.kernel("k", 2000 * op, ops - op, f"op.{op}")
    rows = analyse(space, "--threads", 3)["tables"]["ops"]
    assert [row["name"] for row in rows] == [f"op.{op}" for op in range(ops)]


def with_decoys(count):
    """Each event carries bytes that look like further events, as does a field between them."""
    space, chance = Space(), random.Random(0)
    decoy = field(4, message((1, 1), (2, 5), (3, 10**9)))
    for i in range(count):
        note = decoy * chance.choice([5, 9, 40, 40, 400])
        space.kernel("k", 10 * i, 3, f"op.{i % 5}", note=note)
        if i % 1000 == 999:
            space.gpu().lines["Stream #1(Compute)"].append(field(11, decoy * 30_000))
    return space


@pytest.mark.parametrize("threads", [1, 3])
def test_bytes_that_look_like_events_are_not_taken_for_them(analyse, threads):
    ops = analyse(with_decoys(5000), "--threads", threads)["tables"]["ops"]
    assert {op["name"]: op["time_s"] for op in ops} == {f"op.{i}": us(3000) for i in range(5)}


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_line_reads_alike_on_any_number_of_threads(seed, tmp_path):
    chance, content = random.Random(seed), bytearray(with_decoys(3000).encode())
    start = chance.randrange(len(content) // 2, len(content) - 100_000)
    content[start : start + 20_000] = chance.randbytes(20_000) if seed % 2 else bytes(20_000)
    path = tmp_path / "damaged.xplane.pb"
    path.write_bytes(content)
    alone = report(path, "--threads=1")
    assert alone["summary"]["events"] >= 1000
    assert alone["summary"]["events"] == 3000 or "truncated" in codes(alone)
    assert report(path, "--threads=3") == alone


@pytest.mark.parametrize("form", [int, str, float])
def test_numbers_of_every_length_tie_kernels_to_their_steps(analyse, form):
    """A launch lies in its step, and its kernel runs long after all of them."""
    space, widest = Space(), 52 if form is float else 63
    for bits in range(widest):
        launch, start = {"correlation_id": form(2**bits + 1)}, 100 * bits
        space.host.event("main", "train", start, 90, step_num=bits, _r=1)
        space.host.event("main", "cuLaunchKernel", start + 1, 1, **launch)
        for part in range(2 + bits % 2):
            space.kernel("k", 10**4 + 4 * 2 ** (bits * 0.6) + start + part, 0.5, "op", **launch)
    steps = analyse(space)["tables"]["steps"]
    assert [step["events"] for step in steps] == [2 + bits % 2 for bits in range(widest)]
