"""The step's time, its collectives and the options of a job, on HLO alone."""

import csv
import statistics

import pytest

from builders.wire import field, message
from cost_support import ADD, cost, module, one_op, ops, xla_hlo
from support import CORPUS, codes, needs_corpus, refusal, report, total

MIB = 2**20


def collective(opcode, devices, elements, *flags, groups=None):
    """The row of one collective whose whole buffer has so many elements of 4 bytes."""
    whole, part = f"f32[{elements}]", f"f32[{elements // devices}]"
    shapes = {"all-gather": (whole, part), "reduce-scatter": (part, whole)}.get(opcode, [whole] * 2)
    attributes = f"replica_groups={groups or f'[1,{devices}]<=[{devices}]'}"
    attributes += ", to_apply=add" * ("reduce" in opcode)
    attributes += ", dimensions={0}" * (opcode != "all-reduce")
    text = one_op(shapes[0], opcode, [shapes[1]], attributes, callees=ADD)
    document = cost(text, *flags)
    return document["tables"]["collectives"][0] | {"floor_s": document["summary"]["predicted_s"]}


def test_an_all_to_all_over_many_nodes_goes_at_the_networks_rate():
    row = collective("all-to-all", 256, 2**28, "--device", "h100")
    assert (row["link"], row["floor_s"]) == ("network", pytest.approx(2**30 * 248 / 256 / 50e9))
    assert row["floor_s"] < row["time_s"] < 2 * row["floor_s"]
    joined = collective("all-to-all", 256, 2**28, "--device", "h100", "--node-size", "256")
    assert joined["floor_s"] == pytest.approx(2**30 * 255 / 256 / 450e9)


@pytest.mark.parametrize(
    ("groups", "axes", "link"),
    [("[8,8]<=[64]", "tp", "link"), ("[8,8]<=[8,8]T(1,0)", "dp", "network")],
)
def test_a_meshs_last_axis_fills_a_node(groups, axes, link):
    row = collective("all-gather", 8, 2**26, "--device=h100", "--mesh=dp=8,tp=8", groups=groups)
    assert (row["axes"], row["link"]) == (axes, link)


@pytest.mark.parametrize(("devices", "links"), [(256, 4), (16, 2)])
def test_a_torus_has_two_links_for_each_axis_that_wraps(devices, links):
    row = collective("all-gather", devices, 2**28, "--device", "tpu_v5e")
    assert row["floor_s"] == pytest.approx(2**30 * (devices - 1) / devices / (links * 45e9))


def test_slices_are_joined_by_the_network():
    flags = "--device", "tpu_v5e", "--slices", "2"
    row = collective("all-reduce", 2, 2**26, *flags, groups="[4,2]<=[2,4]T(1,0)")
    assert (row["link"], row["floor_s"]) == ("network", pytest.approx(2**28 / 6.25e9))


@pytest.mark.slow
@needs_corpus
def test_collectives_take_about_what_nccl_was_measured_to():
    names = {"all_gather": "all-gather", "all_reduce": "all-reduce", "alltoall": "all-to-all"}
    errors = []
    with open(CORPUS / "published/interconnect.csv") as file:
        for row in csv.DictReader(file):
            opcode = names.get(row["quantity"].split(" time, NCCL")[0])
            if opcode and int(row["message_bytes"]) in (2**12, 2**18, 2**23, 2**28):
                size, device = int(row["message_bytes"]), row["device"].split("_")[0]
                found = collective(opcode, int(row["devices"]), size // 4, "--device", device)
                errors.append(abs(found["time_s"] * 1e6 / float(row["value"]) - 1))
    assert len(errors) > 50
    assert statistics.median(errors) < 0.2


def gathers_and_multiplies(is_chained):
    square = "bf16[8192,8192]"
    entry = f"""
        x = {square} parameter(0)
        part = bf16[1024,8192] parameter(1)
        w = {square} all-gather(part), replica_groups=[1,8]<=[8], dimensions={{0}}
        y = {square} dot(x, {"w" if is_chained else "x"}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
        ROOT both = ({square}, {square}) tuple(w, y)
    """  # noqa: E501
    return cost(module(entry), "--device", "h100", "--constant", "overlap_share=1")


def test_a_collective_hides_under_compute_unless_that_needs_it():
    free, chained = (gathers_and_multiplies(each)["summary"] for each in (False, True))
    assert free["exposed_comm_s"] == 0
    assert chained["exposed_comm_s"] == pytest.approx(chained["comm_s"])
    assert chained["step_time_s"] == pytest.approx(free["step_time_s"] + free["comm_s"])
    at_peak_s = 2 * 8192**3 / 989e12
    assert free["predicted_s"] == pytest.approx(at_peak_s)
    assert free["model_utilization_share"] == pytest.approx(at_peak_s / free["step_time_s"])


def test_the_parts_add_up_to_the_step():
    document = gathers_and_multiplies(True)
    assert total(document["tables"]["step_parts"], "time_s") == pytest.approx(
        document["summary"]["step_time_s"]
    )


STATE = "(s32[], bf16[8192,8192], bf16[1024,8192], pred[])"
LAYERS = module(
    f"""
    state = {STATE} parameter(0)
    ROOT layers = {STATE} while(state), condition=more, body=layer
    """,
    f"""
    layer {{
      state = {STATE} parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = bf16[8192,8192] get-tuple-element(state), index=1
      part = bf16[1024,8192] get-tuple-element(state), index=2
      go = pred[] get-tuple-element(state), index=3
      w = bf16[8192,8192] all-gather(part), replica_groups=[1,8]<=[8], dimensions={{0}}
      y = bf16[8192,8192] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
      ROOT next = {STATE} tuple(i, y, part, go)
    }}
    more {{
      state = {STATE} parameter(0)
      ROOT go = pred[] get-tuple-element(state), index=3
    }}
    """,
)


def test_a_loop_takes_the_users_trips_and_gathers_ahead_of_each():
    flags = "--device", "h100", "--constant", "overlap_share=1"
    assert "unknown_trips" in codes(cost(LAYERS, *flags))
    summary = cost(LAYERS, *flags, "--trips", "3", "--trips", "layers=100")["summary"]
    assert (summary["matmul_flops"], summary["basis"]) == (100 * 2 * 8192**3, "estimated")
    assert summary["exposed_comm_s"] == pytest.approx(summary["comm_s"] / 100)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--mesh", "dp=2,tp=2"], "has 4 devices, but m runs on 8"),
        (["--mesh", "dp=2,dp=4"], "malformed"),
        (["--mesh", "dp=0"], "malformed"),
        (["--slices", "3"], "cannot form 3 equal slices"),
        (["--trips", "nowhere=3"], "no loop of unknown length has 'nowhere'"),
        (["--trips", "many"], "whole number"),
        (["--constant", "matmul_share=0"], "above 0"),
        (["--constant", "luck=1"], "matmul_share"),
        (["--role", "w=heavy"], "optimizer"),
        (["--backend", "abacus"], "cpu, gpu or tpu"),
        (["--device", "h900"], "unknown"),
    ],
)
def test_a_wrong_option_is_refused(flags, words):
    assert words in refusal("cost", "-", *flags, stdin=LAYERS.encode(), status=2)


def test_a_chain_of_arithmetic_reads_and_writes_once_and_a_reshape_is_free():
    entry = """
        x = f32[1024,256] parameter(0)
        a = f32[1024,256] exponential(x)
        flat = f32[262144] reshape(a)
        ROOT b = f32[262144] negate(flat)
    """
    document = cost(module(entry))
    assert (document["summary"]["bytes"], document["summary"]["temp_bytes"]) == (2 * MIB, 0)
    assert ops(document)["a"]["fused_into"] == "b"


def gathered_sharding(named, as_proto=lambda text: text):
    stated = f", sharding={{mesh['a'=2,'b'=2,'c'=2], {named}}}" if named else ""
    entry = f"""
        x = f32[1024,1024] parameter(0){stated}
        ROOT all = f32[2048,1024] all-gather(x), dimensions={{0}}, replica_groups=[4,2]<=[2,4]T(1,0)
    """
    program = as_proto(module(entry, "", ", num_partitions=8"))
    (row,) = cost(program, "--mesh", "a=2,b=2,c=2")["tables"]["collectives"]
    return row["sharding_before"]


def xla_proto(text):
    return xla_hlo().hlo_module_from_text(text).as_serialized_hlo_module_proto()


NAMED_SHARDINGS = [
    ("[{'a'}, {}]", ["a", ""], "P('a', None)"),
    ("[{'a'}, {'b', ?}]", ["a", "b"], "P('a', 'b')"),
    ("[{'a'}, {'c'}]", ["a", "c"], "P('a', 'c')"),
    ("[{'a', 'c'}, {'b'}]", ["ac", "b"], "P(('a', 'c'), 'b')"),
]


@pytest.mark.parametrize(("named", "axes", "expected"), NAMED_SHARDINGS)
def test_a_sharding_may_name_its_axes_in_text_or_in_xlas_proto(named, axes, expected):
    assert gathered_sharding(named) == gathered_sharding(named, xla_proto) == expected


@pytest.mark.parametrize(("named", "axes", "expected"), NAMED_SHARDINGS)
def test_an_arguments_sharding_may_be_stated_by_the_module_alone(named, axes, expected):
    """As in a trace from JAX 0.12, in the field spmd_parameters_shardings."""
    mesh = message(*[(1, message((1, name), (2, 2))) for name in "abc"])
    dims = [message(*[(1, field(1, "abc".index(name))) for name in own]) for own in axes]
    stated = field(14, field(14, message((2, mesh), *[(3, dim) for dim in dims])))
    assert gathered_sharding(None, lambda text: xla_proto(text) + stated) == expected


def test_a_sum_of_which_each_device_keeps_a_part_is_a_reduce_scatter():
    entry = """
        x = f32[1024,256] parameter(0), sharding={replicated}
        id = u32[] partition-id()
        offsets = s32[4] constant({0, 256, 512, 768})
        own = s32[1] dynamic-slice(offsets, id), dynamic_slice_sizes={1}
        at = s32[] reshape(own)
        zero = s32[] constant(0)
        sum = f32[1024,256] all-reduce(x), replica_groups=[1,4]<=[4], to_apply=add
        ROOT part = f32[256,256] dynamic-slice(sum, at, zero), dynamic_slice_sizes={256,256}
    """
    text = module(entry, ADD, ", num_partitions=4")
    (row,) = cost(text, "--mesh", "fsdp=4")["tables"]["collectives"]
    assert (row["type"], row["link_bytes"]) == ("reduce-scatter", 0.75 * MIB)
    assert row["sharding_before"] == "P(None, None), partial over fsdp"
    assert row["sharding_after"] == "P('fsdp', None)"
    assert cost(text, "--backend", "cpu")["summary"]["link_bytes"] == 1.5 * MIB


def test_a_large_replicated_argument_is_found_and_takes_the_users_role():
    entry = """
        table = f32[4096,1024] parameter(0), sharding={replicated}
        rows = s32[] parameter(1), sharding={replicated}
        ROOT row = f32[1,1024] dynamic-slice(table, rows, rows), dynamic_slice_sizes={1,1024}
    """
    document = cost(module(entry, header=", num_partitions=8"), "--role", "table=weights")
    (finding,) = document["tables"]["findings"]
    assert finding["code"] == "replicated_array"
    assert finding["saving_bytes"] == pytest.approx(14 * MIB, rel=0.001)
    assert document["tables"]["memory_roles"][0]["role"] == "weights"


@pytest.mark.parametrize("form", ["txt.gz", "hlo.pb"])
@needs_corpus
def test_a_real_step_before_the_compiler_is_near_what_it_became(form):
    before = report(CORPUS / f"hlo/h100-maxtext-unoptimized.{form}", "--device=h100", verb="cost")
    after = report(CORPUS / "hlo/h100-maxtext-optimized.hlo.pb", "--device=h100", verb="cost")
    assert before["summary"]["devices"] == 4
    assert before["summary"]["matmul_flops"] == after["summary"]["matmul_flops"]
    for name in ("bytes", "peak_memory_bytes", "link_bytes", "step_time_s"):
        assert before["summary"][name] == pytest.approx(after["summary"][name], rel=0.25)
    tables, peak = before["tables"], before["summary"]["peak_memory_bytes"]
    roles = {row["role"]: row["bytes"] for row in tables["memory_roles"]}
    assert roles["optimizer"] == pytest.approx(2 * roles["weights"])
    assert (
        total(tables["memory_roles"], "bytes") == total(tables["memory_sources"], "bytes") == peak
    )
    assert max(row["bytes"] for row in tables["memory_curve"]) == peak


@needs_corpus
def test_a_trace_gives_the_costs_and_the_audit_of_its_programs():
    path = CORPUS / "xplane/h100-maxtext-4gpu.xplane.pb.gz"
    summary = report(path, verb="cost")["summary"]
    alone = report(CORPUS / "hlo/h100-maxtext-optimized.txt.gz", verb="cost")["summary"]
    assert (summary["device"], summary["flops"]) == ("NVIDIA H100 SXM", alone["flops"])
    rows = [row for row in report(path)["tables"]["collectives"] if row["type"] == "all-gather"]
    assert {row["axes"] for row in rows} == {"axis0"}
    assert all("'axis0'" in row["sharding_before"] for row in rows)
