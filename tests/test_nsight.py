"""The exports of Nsight Systems. Times are in microseconds."""

import gzip
import os
import sqlite3
from contextlib import closing

import pytest

from builders.nsight import FUSION, GEMM, Export
from support import CORPUS, FIXTURES, by, codes, needs_corpus, refusal, report, run, total, us

DUMP = """HloModule jit_step, is_scheduled=true
ENTRY main {
  x = bf16[64,SIZE] parameter(0)
  w = bf16[SIZE,32] parameter(1)
  dot.1 = bf16[64,32] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT negate.2 = bf16[64,32] negate(dot.1), metadata={source_file="/src/m.py" source_line=8}
}
"""


@pytest.fixture
def read(tmp_path):
    return lambda export, *flags: report(export.save(tmp_path / "run.sqlite"), *flags)


def run_step(export, number=7, gemm=GEMM):
    with export.module("jit_step", number):
        with export.thunk("gemm.1", gemm):
            export.kernel("ampere_sgemm_128x64_nn", 50)
        with export.thunk("fusion", *FUSION):
            export.kernel("fusion", 20)
    export.sync()
    return export


def job(steps=3, **more):
    export = Export(**more)
    for _ in range(steps):
        run_step(export)
    return export


@needs_corpus
@pytest.mark.parametrize(
    ("name", "devices", "events", "time_ns"),
    [("rtx4070-jax", 1, 152, 50_959_473), ("two-gpus-nccl", 2, 5299, 541_106_145)],
)
def test_real_exports_have_the_events_that_sql_finds(name, devices, events, time_ns):
    tables = report(CORPUS / f"nsys/{name}.sqlite.gz")["tables"]
    assert (len(tables["timeline"]), total(tables["kernels"], "count")) == (devices, events)
    assert total(tables["kernels"], "time_s") == us(time_ns / 1000)
    if devices == 2:
        assert total(tables["timeline"], "busy_s") == us(541_093.703)


@needs_corpus
@pytest.mark.parametrize("has_json", [True, False])
def test_a_real_gemm_has_its_size_and_line(tmp_path, has_json):
    path = tmp_path / "run.sqlite"
    path.write_bytes(gzip.decompress((CORPUS / "nsys/rtx4070-jax.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE NVTX_EVENTS SET jsonText = NULL WHERE NOT ?", [has_json])
    document = report(path)
    op = by(document["tables"]["ops"])["custom-call.1"]
    assert (op["module"], op["count"], op["time_s"]) == ("jit_heavy_step", 21, us(22_671.275))
    assert op["source"].endswith("dummy_md.py:13") and op["matmul_flops"] == 2 * 2000**3
    assert document["summary"]["steps"] == 20 and "autotuning" in codes(document)


@pytest.mark.parametrize("has_json", [True, False])
def test_the_hlo_inside_gives_costs_and_lines(read, has_json):
    document = read(job(has_json=has_json))
    ops = by(document["tables"]["ops"])
    assert ops["gemm.1"]["matmul_flops"] == 2 * 512 * 256 * 128
    assert ops["fusion"]["bytes"] == 4 * (512 * 256 + 512)
    assert [ops[name]["source"] for name in ops] == ["/src/model.py:13", "/src/model.py:21"]
    assert [ops[name]["scope"] for name in ops] == ["mlp", "loss"]
    assert (document["summary"]["steps"], document["summary"]["device"]) == (3, "NVIDIA H100 SXM")


@pytest.mark.parametrize("has_json", [True, False])
def test_programs_with_the_same_names_keep_their_own_shapes(read, has_json):
    deeper = GEMM.replace("65536", "131072").replace("32768", "65536")
    export = run_step(run_step(Export(has_json=has_json)), 9, deeper)
    found = [op["matmul_flops"] for op in read(export)["tables"]["ops"] if op["name"] == "gemm.1"]
    assert sum(found) == 2 * 512 * 256 * (128 + 256)


def test_an_op_in_a_loop_counts_every_trip(read):
    export = Export()
    with export.module("jit_step", 7), export.thunk("while.1", "while.1 = () while(a), body=b"):
        for _ in range(5):
            with export.thunk("gemm.1", GEMM):
                export.kernel("gemm", 50)
                export.kernel("splitKreduce_kernel", 5)
    (op,) = read(export)["tables"]["ops"]
    assert (op["count"], op["matmul_flops"]) == (5, 2 * 512 * 256 * 128)


def test_a_piece_that_is_of_no_use_costs_only_its_own_op(read):
    export = Export()
    with export.module("jit_step", 7):
        unknown = 'conv = f32[8,8] custom-call(a, b), metadata={op_name="jit(step)/stem/conv"}'
        for op, text in [("conv", unknown), ("odd", "odd = f32[8 oops("), ("gemm.1", GEMM)]:
            with export.thunk(op, text, stacks="\n- /src/model.py:3:1[f]\n"):
                export.kernel(op, 50)
    document = read(export)
    ops = by(document["tables"]["ops"])
    assert [ops[name]["basis"] for name in ("conv", "odd", "gemm.1")] == ["unknown"] * 2 + ["exact"]
    assert (ops["conv"]["scope"], ops["conv"]["source"]) == ("stem", "/src/model.py:3")
    assert "xla_dump_to" in by(document["notices"], "code")["uncosted"]["message"]


def replay(export, nodes=(None, None)):
    with export.module("jit_step", 7), export.thunk("command_buffer_0"):
        launch = export.call("cuGraphLaunch")
        export.kernel("sm90_xmma_gemm_bf16", 50, launch, nodes[0])
        export.kernel("negate_2", 10, launch, nodes[1])
    export.sync()
    return export


def test_a_dump_beside_the_export_names_a_graphs_kernels(tmp_path, read):
    (tmp_path / "dump").mkdir()
    name = "dump/module_{:04}.jit_step.sm_9.0_gpu_after_optimizations.txt"
    (tmp_path / name.format(5)).write_text(DUMP.replace("SIZE", "999"))
    (tmp_path / name.format(7)).write_text(DUMP.replace("SIZE", "16"))
    ops = by(read(replay(replay(Export())))["tables"]["ops"])
    assert ops["dot.1"]["matmul_flops"] == 2 * 64 * 32 * 16
    assert (ops["negate.2"]["time_s"], ops["negate.2"]["source"]) == (us(20), "/src/m.py:8")


def test_a_dump_of_another_run_is_not_believed(tmp_path, read):
    stale = DUMP.replace("SIZE", "16").replace("dot.1", "gemm.1").replace("negate.2", "fusion")
    (tmp_path / "module_0007.jit_step.gpu_after_optimizations.txt").write_text(stale)
    assert by(read(job(1))["tables"]["ops"])["gemm.1"]["matmul_flops"] == 2 * 512 * 256 * 128


def test_a_graphs_kernel_has_the_op_that_made_its_node(read):
    export = Export()
    with export.module("jit_step", 7), export.thunk("command_buffer_0"):
        with export.thunk("gemm.1", GEMM):
            first = export.make_node()
        with export.thunk("fusion", *FUSION):
            second = export.make_node()
        copies = [export.make_node(first), export.make_node(second)]
    ops = read(replay(replay(export, copies), copies))["tables"]["ops"]
    assert [(op["name"], op["count"], op["time_s"]) for op in ops] == [
        ("gemm.1", 2, us(100)),
        ("fusion", 2, us(20)),
    ]


def test_a_graph_as_one_row_counts_and_says_how_to_see_inside(read):
    export = Export()
    for _ in range(3):
        with export.module("jit_step", 7), export.thunk("command_buffer_0"):
            export.work("GRAPH_TRACE", export.call("cuGraphLaunch"), 80, graphId=2)
    document = read(export)
    assert [(op["name"], op["time_s"]) for op in document["tables"]["ops"]] == [
        ("CUDA graph 2", us(240))
    ]
    assert "cuda-graph-trace=node" in by(document["notices"], "code")["unattributed"]["message"]


@pytest.mark.parametrize("steps", [1, 3])
def test_trials_are_listed_and_left_out_of_the_summary(read, steps):
    export = Export()
    for _ in range(6):
        with export.module("gemm_fusion_dot.6"), export.thunk("gemm.1"):
            export.kernel("trial", 900)
    with export.range("XlaCompile:#module=jit_step#"):
        export.kernel("RedzoneAllocatorKernelImpl", 100)
        run_step(export, 3)
    for _ in range(steps):
        run_step(export)
    document = read(export)
    programs = by(document["tables"]["programs"])
    assert programs["autotuning"]["time_s"] == us(6 * 900 + 100 + 70)
    assert (programs["autotuning"]["window_s"], programs["jit_step"]["runs"]) == (0, steps)
    assert document["summary"]["total_s"] < 100e-6 * steps
    assert document["summary"]["uncosted_share"] == 0 and "autotuning" in codes(document)


@pytest.mark.parametrize(
    ("name", "steps"),
    [("Step_{}", 3), ("iteration {}", 3), ("train_step", 3), ("step", 0), ("layer {}", 0)],
)
def test_a_range_may_name_a_step(read, name, steps):
    export = Export()
    for number in range(3):
        with export.range(name.format(number)), export.range("forward"):
            export.kernel("my_kernel", 40)
            export.sync()
    document = read(export)
    assert (len(document["tables"]["steps"]), document["summary"]["framework"]) == (steps, "cuda")
    assert all(row["scope"].endswith("forward") for row in document["tables"]["ops"][: steps > 0])


def test_operators_of_pytorch_take_their_type_from_their_kernel(read):
    export = Export()
    sizes = "sizes = [[512, 128], [128, 256]], input_op_ids = [(0,-1), (0,-1)]"
    for number in range(2):
        with (
            export.range(f"FSDP::pre_forward (block), op_id = {number}"),
            export.range(f"aten::mm, seq = 4, op_id = {number}, {sizes}"),
        ):
            export.kernel("nvjet_tst_128x256_64x4_2x1_v_bz_coopA_NNT", 50)
    (op,) = read(export)["tables"]["ops"]
    assert (op["name"], op["count"], op["dtype"]) == ("aten::mm", 2, "bf16")
    assert (op["scope"], op["matmul_flops"]) == ("FSDP::pre_forward (block)", 2 * 512 * 256 * 128)


def test_processes_share_correlation_ids_but_not_ops(read):
    export = Export()
    for export.pid, name in [(100, "aten::add"), (200, "aten::mul")]:
        export.now = 100
        with export.range(f"{name}, op_id = 1"):
            export.kernel("elementwise_kernel", export.pid)
    tables = read(export)["tables"]
    assert {op["name"]: op["time_s"] for op in tables["ops"]} == {
        "aten::add": us(100),
        "aten::mul": us(200),
    }
    assert [row["host"] for row in tables["timeline"]] == ["node/pid100", "node/pid200"]


def test_a_copy_has_its_bytes_and_direction(read):
    export = Export()
    export.copy(2**20, 100)
    (op,) = read(export)["tables"]["ops"]
    assert (op["name"], op["bytes"]) == ("Memcpy HtoD (Pageable -> Device)", 2**20)


def test_times_from_1970_give_the_same_tables(read):
    export, shifted = job(), job()
    for rows in shifted.tables.values():
        for row in rows:
            row.update({key: row[key] + 17 * 10**17 for key in ("start", "end") if key in row})
    assert read(shifted)["tables"]["ops"] == read(export)["tables"]["ops"]


def test_every_form_of_the_file_gives_one_report_and_is_left_as_it_was(tmp_path):
    path = job().save(tmp_path / "a ?b#.sqlite")
    expected = report(path)["tables"]["ops"]
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    content = path.read_bytes()
    (tmp_path / "a ?b#.nsys-rep").write_text("NVIDIA Tegra Profiler Report")
    with closing(sqlite3.connect(tmp_path / "study.db")) as database:
        database.execute("CREATE TABLE trials (score)")
    before = sorted(tmp_path.iterdir())
    for document in (report(tmp_path), report("-", stdin=gzip.compress(content))):
        assert document["tables"]["ops"] == expected and "unreadable" not in codes(document)
    assert (sorted(tmp_path.iterdir()), path.read_bytes()) == (before, content)


def test_a_foreign_or_damaged_database_gets_one_line(tmp_path):
    path = job(100).save(tmp_path / "run.sqlite")
    content = path.read_bytes()
    middle = len(content) // 8192 * 4096
    for damaged in (
        content[:middle],
        content[:middle] + bytes(4096) + content[middle + 4096 :],
        gzip.compress(content)[:-200],
        (FIXTURES / "inputs/nsight/row-of-gigabytes.sqlite").read_bytes(),
    ):
        path.write_bytes(damaged)
        assert "cut short or damaged" in refusal("report", path)
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE trials (score)")
    assert "not one from Nsight Systems" in refusal("report", path)


def test_an_export_with_no_work_says_how_to_record(read):
    assert "--trace=cuda,nvtx" in by(read(Export())["notices"], "code")["no_events"]["message"]


def test_a_report_is_exported_by_nsys_or_else_gives_the_command(tmp_path):
    export, path = job().save(tmp_path / "made.db"), tmp_path / "run.nsys-rep"
    path.write_text("NVIDIA Tegra Profiler Report 2026@1")
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"PATH": str(tmp_path), "TMPDIR": str(tmp_path / "temporary")}
    command = f"nsys export -t sqlite --include-json true {path}"
    assert command in refusal("report", path, env=environment)
    nsys = tmp_path / "nsys"
    nsys.write_text("#!/bin/sh\nexit 1\n")
    nsys.chmod(0o755)
    assert "failed to export" in refusal("report", path, env=environment)
    nsys.write_text(f'#!/bin/sh\necho Processing\n/bin/cp {export} "$5"\n')
    assert run("report", path, env=environment).stdout.startswith("step on NVIDIA H100")
    assert not list((tmp_path / "temporary").iterdir())
