"""Every event, out again: .pftrace, .sqlite and rt.events. Times are in microseconds."""

import gc
import os
import sqlite3
from contextlib import closing

import pyarrow
import pytest

import perfetto_file
import rooftrace as rt
from builders.kineto import Tensor, Trace
from builders.timeline import LAUNCH, Timeline
from support import CORPUS, FIXTURES, needs_corpus, refusal, report, run, total, us

PATTERNS = ("xplane/*", "pytorch/*", "nsys/*", "serving/*.json.gz", "serving/*/*.json.gz")
REAL = sorted(str(p.relative_to(CORPUS)) for pattern in PATTERNS for p in CORPUS.glob(pattern))


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


def export(folder, *arguments, **more):
    """The report, the rows of events, and the slices."""
    database, timeline = folder / "out.sqlite", folder / "out.pftrace"
    document = report(*arguments, "-o", database, "-o", timeline, **more)
    return document, query(database, "select * from events"), perfetto_file.read(timeline)[0]


def of(category, slices):
    return [each for each in slices if each.category == category]


def two_steps(**header):
    timeline = Timeline(**header)
    for number in (4, 5):
        with timeline.step(number):
            timeline.kernel("main", 1000)
            timeline.kernel("side", 600, stream=8)
            timeline.synchronize()
    return timeline.trace


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL or [pytest.param(None, marks=needs_corpus)])
def test_the_exports_of_a_real_trace_hold_what_its_report_counts(name, tmp_path):
    document, rows, slices = export(tmp_path, CORPUS / name)
    kernels, events = document["tables"]["kernels"], of("device", slices)
    assert len(rows) == len(events) == total(kernels, "count")
    assert total(rows, "duration_s") == pytest.approx(total(kernels, "time_s"), rel=1e-9)
    # Rows are in order of time, and slices only within each device.
    for row, event in zip(
        sorted(rows, key=lambda row: row["device"]),
        sorted(events, key=lambda event: event.track[1]),
        strict=True,
    ):
        assert (event.track[1], event.name) == (row["device"], row["name"])
        assert event.notes["op"] == row["op"]
        assert event.end_ns - event.start_ns == pytest.approx(
            (row["end_s"] - row["start_s"]) * 1e9, abs=1.01
        )
    # A loop's slice holds its body's, whose time is not its own.
    loops_s = sum(row["end_s"] - row["start_s"] - row["duration_s"] for row in rows)
    sliced_s = sum(event.end_ns - event.start_ns for event in events) / 1e9
    assert sliced_s - loops_s == pytest.approx(total(kernels, "time_s"), rel=1e-3)
    launches = {arrow: each for each in slices for arrow in each.arrows_from}
    for event in events:
        assert all(launches.pop(arrow).start_ns <= event.start_ns for arrow in event.arrows_to)
    assert not launches
    for table, expected in document["tables"].items():
        assert query(tmp_path / "out.sqlite", f'select * from "{table}"') == expected
    assert pyarrow.table(rt.events(CORPUS / name))["start_s"].to_pylist() == [
        row["start_s"] for row in rows
    ]


def test_rows_and_slices_have_their_step_track_and_time(tmp_path):
    _, rows, slices = export(tmp_path, "-", stdin=two_steps().encode())
    step = LAUNCH + 1000 + 1
    assert [(r["name"], r["step"], r["device"], r["start_s"], r["duration_s"]) for r in rows] == [
        ("main", 4, "GPU:0", us(0), us(1000)),
        ("side", 4, "GPU:0", us(LAUNCH), us(600)),
        ("main", 5, "GPU:0", us(step), us(1000)),
        ("side", 5, "GPU:0", us(step + LAUNCH), us(600)),
    ]
    assert [(e.track[1:], e.start_ns, e.end_ns) for e in of("device", slices)[:2]] == [
        (("GPU:0", rows[0]["track"]), 1000 * LAUNCH, 1000 * (LAUNCH + 1000)),
        (("GPU:0", rows[1]["track"]), 2000 * LAUNCH, 1000 * (2 * LAUNCH + 600)),
    ]
    assert rows[0]["track"] != rows[1]["track"]
    assert [each.name[-1] for each in of("step", slices)] == ["4", "5"]
    path = of("critical_path", slices)
    assert [each.name for each in path if each.notes["kind"] == "compute"] == ["main"] * 2
    assert sum(each.end_ns - each.start_ns for each in path) == 2000 * step
    assert [each.name for each in slices if each.arrows_from] == ["cudaLaunchKernel"] * 4


def test_a_slice_carries_its_op_line_flops_and_share_of_the_roof(tmp_path):
    trace = Trace()
    with trace.frame("/home/someone/model.py(12): forward"):
        trace.call("aten::mm", Tensor(4096, 4096), Tensor(4096, 4096), duration=500)
    document, (row,), slices = export(tmp_path, "-", "--device=h100", stdin=trace.encode())
    flops, peak = 2 * 4096**3, 989.4e12
    assert of("device", slices)[0].notes == {
        "op": "aten::mm",
        "source": "~/model.py:12",
        "flops": flops,
        "roof_share": pytest.approx(flops / peak / 500e-6, rel=1e-3),
    }
    assert row["source"] == document["tables"]["ops"][0]["source"]
    for name in ("out.sqlite", "out.pftrace"):
        assert b"someone" not in (tmp_path / name).read_bytes()


def test_kernels_that_overlap_on_one_stream_keep_their_own_times(tmp_path):
    trace = Trace()
    for start in range(0, 300, 10):
        trace.kernel(f"k{start}", 205, start)
    slices = of("device", export(tmp_path, "-", stdin=trace.encode())[2])
    assert [(each.start_ns, each.end_ns) for each in slices] == [
        (1000 * start, 1000 * (start + 205)) for start in range(0, 300, 10)
    ]


def test_memory_in_use_is_a_counter(tmp_path):
    trace = two_steps()
    for time, used in [(10, 512), (20, 2048)]:
        state = {"Total Allocated": used, "Total Reserved": 4096, "Device Type": 1, "Device Id": 0}
        trace.events.append(
            {"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "ts": time, "args": state}
            | {"pid": trace.events[0]["pid"], "tid": 1}
        )
    run("report", "-", "-o", tmp_path / "out.pftrace", stdin=trace.encode())
    (values,) = perfetto_file.read(tmp_path / "out.pftrace")[1].values()
    assert values == [(10_000, 512), (20_000, 2048)]


def test_the_hosts_of_a_job_are_on_one_clock(tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    for rank, late_ns in enumerate([250_000, 0]):
        place = {"rank": rank, "world_size": 2}
        header = {"distributedInfo": place, "baseTimeNanoseconds": 17 * 10**17 + late_ns}
        two_steps(**header).save(job / f"rank{rank}.json")
    document, rows, slices = export(tmp_path, job)
    hosts = sorted(row["host"] for row in document["tables"]["hosts"])
    assert [min(r["start_s"] for r in rows if r["host"] == h) for h in hosts] == [us(250), 0]
    starts = [min(e.start_ns for e in of("device", slices) if e.track[0] == h) for h in hosts]
    assert starts[0] - starts[1] == 250_000


@pytest.mark.parametrize("name", ["x'); DROP TABLE ops; --", '"<b>é\n', "k" * 300])
def test_names_stay_text(name, tmp_path):
    trace = Trace()
    trace.kernel(name, 10, 0)
    _, (row,), slices = export(tmp_path, "-", stdin=trace.encode())
    assert row["name"] == of("device", slices)[0].name == name


def test_a_narrowed_report_exports_what_it_counts(tmp_path):
    _, rows, slices = export(tmp_path, "-", "--steps=1:2", stdin=two_steps().encode())
    assert [row["step"] for row in rows] == [5, 5]
    assert len(of("device", slices)) == 2


def test_a_saved_report_gives_its_tables_and_says_that_it_has_no_events(tmp_path):
    saved, database = tmp_path / "saved.json", tmp_path / "out.sqlite"
    run("report", "-", "-o", saved, stdin=two_steps().encode())
    assert "no events" in run("report", saved, "-o", database).stderr
    assert len(query(database, "select * from steps")) == 2
    assert not query(database, "select 1 from sqlite_master where name = 'events'")
    assert "no events" in refusal("report", saved, "-o", tmp_path / "out.pftrace")
    with pytest.raises(ValueError, match="no events"):
        rt.events(saved)
    assert sorted(os.listdir(tmp_path)) == ["out.sqlite", "saved.json"]


@pytest.mark.parametrize(
    "saved", sorted((FIXTURES / "v1/reports").glob("*.json")), ids=lambda p: p.stem
)
def test_a_report_of_any_kind_becomes_a_database(saved, tmp_path):
    opened = rt.analyze(saved)
    opened.save(tmp_path / "out.sqlite")
    if opened.summary:
        assert query(tmp_path / "out.sqlite", "select * from summary") == [opened.summary]
    for name, table in opened.tables.items():
        assert query(tmp_path / "out.sqlite", f'select * from "{name}"') == list(table)


def test_an_export_replaces_only_its_own_kind(tmp_path):
    trace = two_steps().encode()
    for _ in range(2):
        export(tmp_path, "-", stdin=trace)
    query(tmp_path / "out.sqlite", "create table mine (note)")
    (tmp_path / "out.pftrace").write_bytes(b"\n\x02\x40\x01" * 20)
    for name in ("out.sqlite", "out.pftrace"):
        assert "is kept" in refusal("report", "-", "-o", tmp_path / name, stdin=trace)


def test_python_saves_the_events_that_it_kept_and_refuses_to_lose_the_others(tmp_path):
    trace = two_steps().encode()
    rt.analyze(trace).save(tmp_path / "out.sqlite")
    assert len(query(tmp_path / "out.sqlite", "select * from events")) == 4
    for name in ("other.sqlite", "other.pftrace"):
        with pytest.raises(ValueError, match="events=True"):
            rt.analyze(trace, events=False).save(tmp_path / name)


def test_a_stream_of_events_outlives_its_report_and_comes_in_batches():
    trace = Trace()
    for number in range(20_000):
        trace.kernel("k", 1, 2 * number)
    reader = pyarrow.RecordBatchReader.from_stream(rt.events(trace.encode()))
    gc.collect()
    batches = list(reader)
    assert len(batches) > 1
    starts = [start for batch in batches for start in batch["start_s"].to_pylist()]
    assert starts == pytest.approx([2e-6 * number for number in range(20_000)])
