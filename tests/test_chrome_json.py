"""Reading Chrome JSON: its spellings, its damage, and what profilers get wrong in it."""

import csv
import gzip
import json
import random
import zlib
from collections import Counter
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders.kineto import Tensor, Trace
from support import by, codes, refusal, report, run, total, us

pytestmark = pytest.mark.slow


def read(content, *flags):
    content = content.encode() if isinstance(content, Trace | str) else content
    return report("-", *flags, stdin=content)


def kernels(document):
    return {row["name"]: row["count"] for row in document["tables"]["kernels"]}


def notice(document, code):
    return by(document["notices"], "code")[code]["message"]


def event(name=b"k", start=b"10", duration=b"5", category=b"kernel", thread=b"7"):
    return b'{"ph": "X", "cat": "%s", "name": "%s", "pid": 0, "tid": %s, "ts": %s, "dur": %s}' % (
        (category, name, thread, start, duration)
    )


def file_of(*events):
    return b'{"traceEvents": [\n' + b",\n".join(events) + b"\n]}"


def test_a_duration_that_runs_over_later_kernels_is_kept_and_named():
    trace = Trace()
    for name, start, duration in [("runaway", 0, 10**6), ("B", 10, 5), ("C", 20, 5)]:
        trace.kernel(name, duration, start)
    document = read(trace)
    assert kernels(document) == {"runaway": 1, "B": 1, "C": 1}
    assert "runaway" in notice(document, "implausible_duration")


@pytest.mark.parametrize("launcher", ["cudaGraphLaunch", "hipGraphLaunch"])
def test_the_kernels_of_a_graph_each_count_and_their_share_is_stated(launcher):
    trace = Trace().call("aten::relu", Tensor(8), duration=40)
    with trace.op("CUDAGraph::replay"):
        graph = trace.launch(launcher)
    for name in "ABC":
        trace.kernel(name, 20, launch=graph)
    document = read(trace)
    assert kernels(document) == {"kernel": 1, "A": 1, "B": 1, "C": 1}
    assert document["summary"]["unattributed_share"] == pytest.approx(60 / 100)
    assert "60%" in notice(document, "unattributed")


@pytest.mark.parametrize(("count", "is_capped"), [(999_000, False), (1_000_000, True)])
def test_jaxs_json_at_a_million_events_draws_a_warning(count, is_capped):
    head = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}},
        {"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "Stream #2"}},
        {"ph": "X", "pid": 1, "tid": 2, "name": "fusion", "ts": 1, "dur": 2},
    ]
    frame = b',{"ph":"X","pid":701,"tid":1,"ts":1,"dur":1,"name":"$f"}'
    document = read(b'{"traceEvents":%s%s,{}]}' % (json.dumps(head)[:-1].encode(), frame * count))
    assert kernels(document) == {"fusion": 1}
    assert ("event_cap" in codes(document)) == is_capped


def test_jaxs_own_json_has_the_ops_of_its_xplane(tmp_path):
    jax = pytest.importorskip("jax")
    step, x = jax.jit(lambda x: jax.numpy.tanh(x @ x)), jax.numpy.ones((64, 64))
    step(x).block_until_ready()
    with jax.profiler.trace(tmp_path):
        for _ in range(3):
            step(x).block_until_ready()
    from_json, from_xplane = (
        {row["name"]: row["count"] for row in report(path)["tables"]["ops"]}
        for path in (next(tmp_path.rglob("*.trace.json.gz")), next(tmp_path.rglob("*.xplane.pb")))
    )
    assert from_json == from_xplane and set(from_json.values()) == {3}


@pytest.mark.parametrize("content", [file_of(event()), b"[%s]" % event()], ids=["object", "array"])
def test_one_kernel_with_no_rank_and_no_device_is_a_report(content):
    (row,) = read(content)["tables"]["timeline"]
    assert (row["device"], row["busy_s"]) == ("GPU:0", us(5))


def test_a_file_of_metadata_alone_says_that_it_has_no_events():
    content = file_of(b'{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "x"}}')
    assert "no events" in notice(read(content), "no_events")


@pytest.mark.parametrize(
    "name", ["ncclKernel_AllReduce_RING_LL_Sum_float", "ncclDevKernel_Generic", "nccldevkernel"]
)
def test_every_spelling_of_nccl_is_communication(name):
    trace = Trace()
    trace.kernel("gemm", 10, 0)
    assert read(trace)["tables"]["timeline"][0]["overlap_share"] is None
    trace.kernel(name, 8, 8, stream=20)
    (row,) = read(trace)["tables"]["timeline"]
    assert (row["comm_s"], row["exposed_comm_s"], row["overlap_share"]) == (us(8), us(6), 0.25)


def test_the_last_step_is_kept_and_marked_if_it_was_cut_off():
    trace = Trace()
    for step in range(3):
        with trace.span("user_annotation", f"ProfilerStep#{step + 4}"):
            for _ in range(4 if step < 2 else 1):
                trace.call("aten::relu", Tensor(8))
    steps = read(trace)["tables"]["steps"]
    assert [(row["step"], row["cut_off"]) for row in steps] == [(4, False), (5, False), (6, True)]


def test_impossible_times_are_counted_and_leave_the_span_alone():
    old = {"category": b"Kernel", "thread": b'"stream 7"'}
    document = read(
        file_of(
            event(b"lost", b"0", b"0", **old),
            event(b"first", b"1623142623636318", b"10", **old),
            event(b"negative", b"1623142623636330", b"-5", **old),
            event(b"last", b"1623142623636348", b"10", **old),
        )
    )
    assert kernels(document) == {"first": 1, "last": 1}
    assert document["tables"]["timeline"][0]["total_s"] == us(40)
    assert "2 events" in notice(document, "dropped_events")


def test_epoch_timestamps_keep_their_nanoseconds():
    first, second = b"1712195495519689.047", b"1712195495519690.048"
    (row,) = read(file_of(event(b"a", first, b"1"), event(b"b", second, b"1")))["tables"][
        "timeline"
    ]
    assert row["idle_s"] == us(0.001)


def test_bare_backslashes_are_kept_and_counted():
    names = [rb"torch\cuda\__init__.py", rb"C:\users\x", rb"C:\users\new"]
    document = read(file_of(*[event(name) for name in names]))
    assert set(kernels(document)) == {name.decode() for name in names}
    assert "3 values" in notice(document, "repaired")


def test_unescaped_quotes_and_a_raw_newline_cost_no_kernel():
    content = file_of(event(b"A"), event(b'f("a", "b")\n(1)', category=b"cpu_op"), event(b"B"))
    document = read(content)
    assert kernels(document) == {"A": 1, "B": 1}
    assert f"byte {content.index(b'f(')}" in notice(document, "repaired")


def test_an_event_beyond_repair_is_left_out_alone():
    document = read(file_of(event(b"A"), b'{"ph": "X" "cat" [ }', event(b"B")))
    assert kernels(document) == {"A": 1, "B": 1}
    assert "1 event" in notice(document, "dropped_events")


def test_stray_bytes_in_a_name_leave_every_output_valid(tmp_path):
    outputs = [tmp_path / name for name in ("r.json", "r.html", "r.md", "r.xlsx")]
    flags = [word for path in [*outputs, f"{tmp_path}/csv/"] for word in ("-o", path)]
    run("report", "-", *flags, stdin=file_of(event(b"a\x01b\xffc")))
    document = json.loads(outputs[0].read_text("utf-8"))
    assert kernels(document) == {"a\x01b\ufffdc": 1} and "repaired" in codes(document)
    assert "b\ufffdc" in outputs[1].read_text("utf-8")
    assert "b\ufffdc" in outputs[2].read_text("utf-8")
    assert openpyxl.load_workbook(outputs[3])["kernels"]["A2"].value.endswith("b\ufffdc")
    with (tmp_path / "csv/kernels.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["name"].endswith("b\ufffdc")


def test_json_with_no_events_and_a_file_cut_before_them_are_refused():
    assert "no traceEvents" in refusal("report", "-", stdin=b'{"schemaVersion": 1, "ph": 2}')
    assert "cut short" in refusal("report", "-", stdin=b'{"schemaVersion": 1, "devicePro')


@pytest.fixture(scope="module")
def long_file():
    """Many times the reader's window, and hard to compress."""
    names = random.Random(0)
    events = [event(b"%x" % names.getrandbits(200), b"%d" % (10 * i + 1)) for i in range(30_000)]
    return file_of(*events)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("members", [1, 7])
def test_gzip_gives_the_same_with_a_thread_or_without(tmp_path, long_file, threads, members):
    size = len(long_file) // members + 1
    parts = [gzip.compress(long_file[i * size : (i + 1) * size], 1) for i in range(members)]
    (tmp_path / "t.json.gz").write_bytes(b"".join(parts))
    summary = report(tmp_path / "t.json.gz", "--threads", threads, "--top", 1)["summary"]
    assert (summary["events"], summary["event_time_s"]) == (30_000, us(150_000))


@pytest.mark.parametrize("threads", [1, 2])
def test_long_gzip_headers_may_lie_anywhere(tmp_path, long_file, threads):
    """Each member names its file at length, so most borders of any buffer fall in a header."""
    size, members = len(long_file) // 60 + 1, []
    for start in range(0, len(long_file), size):
        packed = gzip.compress(long_file[start : start + size], 1)
        members.append(packed[:3] + b"\x08" + packed[4:10] + b"n" * 50_000 + b"\0" + packed[10:])
    (tmp_path / "t.json.gz").write_bytes(b"".join(members))
    document = report(tmp_path / "t.json.gz", "--threads", threads)
    assert document["summary"]["events"] == 30_000 and "truncated" not in codes(document)


def test_a_wrong_gzip_checksum_is_noticed(tmp_path, long_file):
    packed = gzip.compress(long_file, 1)
    (tmp_path / "t.json.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    assert "truncated" in codes(report(tmp_path / "t.json.gz"))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_cut_gzip_gives_every_whole_event(tmp_path, long_file, threads):
    packed = gzip.compress(long_file, 1)[:-300_000]
    (tmp_path / "t.json.gz").write_bytes(packed)
    document = report(tmp_path / "t.json.gz", "--threads", threads)
    whole = zlib.decompressobj(wbits=31).decompress(packed).count(b"}")
    assert document["summary"]["events"] == whole and "truncated" in codes(document)


names = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=20)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
times = st.tuples(st.integers(1, 10**9), st.sampled_from(["{:f}", "{:e}", "{:E}"]))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(names, times, values), min_size=1, max_size=6),
    st.fixed_dictionaries(
        {"ensure_ascii": st.booleans(), "indent": st.sampled_from([None, 0, 2, "\t"])}
    ),
    st.randoms(use_true_random=False),
    st.integers(0, 400),
)
def test_the_reader_agrees_with_pythons(rows, style, order, shift):
    events = []
    for index, (name, (nanoseconds, form), other) in enumerate(rows):
        members = {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": index, "ts": 1}
        members |= {"dur": "DURATION", "other": other, "args": {"stream": index, "other": other}}
        text = json.dumps(dict(order.sample(list(members.items()), len(members))), **style)
        duration = form.format(Decimal(nanoseconds) / 1000)
        events.append(text.replace('"dur": "DURATION"', f'"dur": {duration}').encode())
    # The edge of the reader's window falls among the events.
    content = b'{"traceEvents": [' + b" " * (256 * 1024 - shift) + b",".join(events) + b"]}"
    wanted = Counter()
    for each in json.loads(content)["traceEvents"]:
        wanted[each["name"]] += each["dur"]
    document = read(content)
    rows = document["tables"]["kernels"]
    assert {row["name"]: row["time_s"] for row in rows} == {k: us(v) for k, v in wanted.items()}
    assert total(rows, "count") == len(events)
    assert not {"repaired", "truncated", "dropped_events"} & set(codes(document))
