"""Each finding on a built H100 trace, with its saving from arithmetic, and its mended twin."""

import pytest

from builders.hlo import Module, dot_numbers
from builders.xspace import Space
from support import CORPUS, by, needs_corpus, report, run, total, us

STEPS = 5
BF16_PEAK, TF32_PEAK = 989e12, 495e12
WORK_US = 1400  # of a bf16 GEMM of 8192 cubed, at 79% of the roof


@pytest.fixture
def findings(analyse):
    return lambda space: by(analyse(space)["tables"]["findings"], "code")


def working_module():
    module = Module()
    module.entry.gemm("work", 8192, 8192, 8192, line=1)
    return module


def steps_of(module, **times_us):
    """The named ops, back to back in every step."""
    space, now = Space(), 0
    space.embed(module)
    for _ in range(STEPS):
        for op, time in times_us.items():
            space.kernel(op, now, time, op)
            now += time
    return space


def steps_with_gaps(gap_us, in_gap=lambda space, start: None):
    """The host launches each step just as the gap before it ends."""
    space = Space()
    space.embed(working_module())
    for step in range(STEPS):
        start = 100 + step * (WORK_US + gap_us)
        space.host.event("python", "PjitFunction(step)", start - 10, 10)
        space.host.event("python", "cuLaunchKernel", start - 5, 5, correlation_id=step)
        space.kernel("work", start, WORK_US, "work", correlation_id=step)
        if step + 1 < STEPS:
            in_gap(space, start + WORK_US)
    return space


def test_a_busy_device_near_its_roof_gets_no_advice(findings):
    assert findings(steps_of(working_module(), work=WORK_US)) == {}


def test_waiting_for_input_names_the_loader(findings):
    def load(space, start):
        space.host.event("python", "$data.py:12 __next__", start, 2990)
        space.host.event("python", "$data.py:30 decode", start + 1, 2988)

    found = findings(steps_with_gaps(3000, load))["input_bound"]
    assert found["saving_s"] == us(4 * 2990)
    assert found["source"] == "data.py:30" and "device_put" in found["remedy"]


def test_a_loader_on_another_thread_holds_nothing_up(findings):
    def prefetch(space, start):
        space.host.event("worker", "$data.py:12 __next__", start, 2990)

    assert findings(steps_with_gaps(20, prefetch)) == {}


def test_a_host_that_cannot_keep_up_is_launch_bound(findings):
    def launches(every_us):
        space = Space()
        for i in range(101):
            space.host.event("python", "cuLaunchKernel", every_us * i, 1, correlation_id=i)
            space.kernel("tiny", max(every_us, 5) * i + 2, 5, correlation_id=i)
        return space

    assert findings(launches(every_us=20))["launch_bound"]["saving_s"] == us(100 * 15)
    assert findings(launches(every_us=2)) == {}


def test_gaps_between_queued_kernels_are_not_the_hosts_fault(analyse):
    space = Space()
    for i in range(50):
        space.host.event("python", "cuLaunchKernel", i, 1, correlation_id=i)
        space.kernel("tiny", 100 + 8 * i, 5, correlation_id=i)
    tables = analyse(space)["tables"]
    assert [(row["cause"], row["time_s"]) for row in tables["waits"]] == [("queued", us(49 * 3))]
    assert tables["findings"] == []


def test_a_fetch_in_every_step_is_a_host_sync(findings):
    def fetch(space, start):
        space.host.event("python", "$array.py:300 __float__", start - 1300, 1350)

    found = findings(steps_with_gaps(200, fetch))
    assert list(found) == ["host_sync"] and found["host_sync"]["saving_s"] == us(4 * 200)
    assert findings(steps_with_gaps(0)) == {}


def test_a_fetch_that_begins_before_its_step_does_is_still_the_cause(findings):
    def fetch(space, start):
        space.host.event("python", "$array.py:300 __float__", start - WORK_US - 1, WORK_US + 51)

    assert findings(steps_with_gaps(200, fetch))["host_sync"]["saving_s"] == us(4 * 200)


def test_a_compile_that_begins_while_a_cpu_still_works_is_the_cause(findings):
    space = Space()
    space.embed(working_module())
    space.host.event("python", "PjitFunction(step)", 0, 10)
    space.cpu_op("work", 20, 100, run_id=1)
    space.host.event("python", "PjitFunction(step)", 15, 5105)
    space.host.event("python", "backend_compile", 500, 4000)
    space.cpu_op("work", 5120, 100, run_id=2)
    assert findings(space)["recompilation"]["saving_s"] == us(5000)


def test_a_host_that_speaks_only_when_the_device_stops_was_waiting_for_it(findings):
    assert findings(steps_with_gaps(200))["host_sync"]["saving_s"] == us(4 * 200)


@pytest.mark.parametrize(("function", "code"), [("step", "recompilation"), ("f", "first_compile")])
def test_a_compile_is_a_recompile_if_the_function_ran_before(findings, function, code):
    def compile_once(space, start):
        if start == 100 + WORK_US:
            space.host.event("python", f"PjitFunction({function})", start, 890)
            space.host.event("python", "backend_compile", start + 100, 700)

    found = findings(steps_with_gaps(900, compile_once))
    assert found[code]["saving_s"] == us(890) and f"of {function}" in found[code]["message"]
    assert not {"recompilation", "first_compile"} & set(findings(steps_with_gaps(900)))


def test_a_callback_stops_the_program(findings):
    def call_back(space, start):
        space.host.event("callbacks", "$callback.py:80 _wrapped_callback", start, 490)

    assert findings(steps_with_gaps(500, call_back))["host_callback"]["saving_s"] == us(4 * 490)
    assert "host_callback" not in findings(steps_with_gaps(500))


def test_the_waits_of_rt_profiles_own_loop_draw_no_advice(findings):
    space = steps_with_gaps(200)
    space.host.event("python", "rooftrace.profile", 0, 10000)
    assert findings(space) == {}


def test_the_causes_add_up_to_the_idle_time(analyse):
    def several(space, start):
        space.host.event("python", "$data.py:12 __next__", start, 400)
        space.host.event("python", "DevicePut", start + 500, 300)

    waits = by(analyse(steps_with_gaps(1000, several))["tables"]["waits"], "cause")
    found = {cause: row["time_s"] for cause, row in waits.items()}
    assert found == {"input": us(4 * 400), "transfer": us(4 * 300), "sync": us(4 * 300)}


@pytest.mark.parametrize(
    ("kernel", "code"),
    [("ncclDevKernel_AllReduce", "exposed_communication"), ("MemcpyH2D", "exposed_copy")],
)
def test_only_the_part_that_compute_does_not_hide_is_at_stake(findings, kernel, code):
    def with_exposed(exposed_us):
        space = Space()
        space.embed(working_module())
        for start in range(0, STEPS * (WORK_US + exposed_us), WORK_US + exposed_us):
            space.kernel("work", start, WORK_US, "work")
            space.kernel(kernel, start + WORK_US + exposed_us - 600, 600, stream=2)
        return space

    found = findings(with_exposed(400))
    assert list(found) == [code] and kernel in found[code]["message"]
    assert found[code]["saving_s"] == us(STEPS * 400)
    assert findings(with_exposed(0)) == {}


def test_f32_matmuls_could_run_at_the_16_bit_roof(findings):
    module = Module()
    module.entry.gemm("work", 8192, 8192, 8192, "f32", line=7)
    (found,) = findings(steps_of(module, work=2800)).values()
    assert (found["code"], found["source"]) == ("low_precision_available", "model.py:7")
    assert found["saving_s"] == us(STEPS * 2800 * (1 - TF32_PEAK / BF16_PEAK))
    assert "jnp.bfloat16" in found["remedy"]


def test_an_odd_vocabulary_sits_badly_on_the_tiles(findings):
    def logits(vocabulary, roof_share):
        module = Module()
        module.entry.gemm("logits", 8192, vocabulary, 1024, line=9)
        return steps_of(module, logits=2 * 8192 * vocabulary * 1024 / BF16_PEAK / roof_share * 1e6)

    (found,) = findings(logits(50257, roof_share=0.3)).values()
    assert (found["code"], found["source"]) == ("ragged_tiles", "model.py:9")
    assert "pad it to 50304" in found["remedy"]
    assert findings(logits(50304, roof_share=0.7)) == {}


def test_an_odd_size_that_runs_well_is_left_alone(findings):
    module = Module()
    module.entry.gemm("work", 8192, 8191, 8192)
    assert findings(steps_of(module, work=WORK_US)) == {}


def attention(softmax=True):
    """Of 64 heads of 64 features, over 2048 tokens."""
    module, (heads, scores) = Module(), ("bf16[64,2048,64]", "bf16[64,2048,2048]")
    q, k, v = (module.entry.parameter(name, heads) for name in "qkv")
    module.entry.add("qk", "dot", scores, q, k, extra=dot_numbers([2], [2], [0]), line=3)
    module.entry.add("sum", "reduce" if softmax else "negate", "f32[64,2048]", "qk")
    module.entry.add("mix", "dot", heads, "qk", v, extra=dot_numbers([2], [1], [0]))
    return steps_of(module, qk=250, sum=300, mix=250)


def test_scores_that_go_through_memory_call_for_a_fused_kernel(findings):
    (found,) = findings(attention()).values()
    assert (found["code"], found["source"]) == ("unfused_attention", "model.py:3")
    fused_us = 2 * 2 * 64 * 2048**2 * 64 / (0.2 * BF16_PEAK) * 1e6
    assert found["saving_s"] == pytest.approx(STEPS * (800 - fused_us) * 1e-6)
    assert "cudnn" in found["remedy"]
    assert "unfused_attention" not in findings(attention(softmax=False))


def with_transpose(time_us):
    module = working_module()
    module.entry.add("flip", "transpose", "bf16[8192,8192]", "work.a", line=4)
    return steps_of(module, work=WORK_US, flip=time_us)


def test_a_transpose_is_all_waste(findings):
    (found,) = findings(with_transpose(100)).values()
    assert (found["code"], found["source"]) == ("layout_copies", "model.py:4")
    assert (found["saving_s"], found["step_saving_s"]) == (us(STEPS * 100), us(100))
    assert found["saving_share"] == pytest.approx(100 / 1500)


@pytest.mark.parametrize(("share", "count"), [(0.019, 0), (0.021, 1)])
def test_a_rule_is_silent_under_two_percent(findings, share, count):
    assert len(findings(with_transpose(WORK_US * share / (1 - share)))) == count


def test_a_slow_op_could_reach_most_of_its_roof(findings):
    (found,) = findings(steps_of(working_module(), work=5000)).values()
    assert (found["code"], found["source"]) == ("below_roof", "model.py:1")
    assert found["saving_s"] == us(STEPS * (5000 - 2 * 8192**3 / BF16_PEAK / 0.7 * 1e6))


def test_findings_are_ranked_and_no_op_is_counted_twice(analyse):
    module = working_module()
    stack = "jit(f)/transpose(jvp(f))/checkpoint/rematted_computation/dot_general"
    module.entry.gemm("again", 8192, 8192, 8192, "f32", stack=stack, line=2)
    module.entry.add("flip", "transpose", "bf16[8192,8192]", "work.a")
    rows = analyse(steps_of(module, work=WORK_US, flip=900, again=9000))["tables"]["findings"]
    assert [row["code"] for row in rows] == ["recompute", "layout_copies"]
    assert total(rows, "saving_s") == us(STEPS * 9900)


def updating(shape, donated, copy_us=None):
    """A step that returns a new state, perhaps by way of a copy of the old."""
    module = Module()
    state = module.entry.add("arg", "parameter", shape, number=0, stack="state")
    module.entry.gemm("work", 8192, 8192, 8192)
    module.donated = [0] if donated else []
    if copy_us:
        state = module.entry.add("copy", "copy", shape, state, line=5)
    module.entry.add("result", "tuple", (shape,), state)
    return steps_of(module, work=WORK_US, **({"copy": copy_us} if copy_us else {}))


def test_a_copy_of_an_argument_could_be_saved_by_donating_it(findings):
    (found,) = findings(updating("f32[4096,4096]", donated=False, copy_us=60)).values()
    assert (found["code"], found["saving_s"]) == ("donation_available", us(STEPS * 60))
    assert "state in step()" in found["message"] and "64.0 MiB" in found["message"]
    assert "donation_available" not in findings(updating("f32[4096,4096]", True, copy_us=60))


def test_donation_is_advised_for_memory_alone_only_if_it_frees_much(analyse, findings):
    (found,) = findings(updating("f32[65536,65536]", donated=False)).values()
    assert (found["code"], found["saving_s"]) == ("donation_available", 0)
    assert "16.0 GiB" in found["message"]
    assert findings(updating("f32[65536,65536]", donated=True)) == {}
    tables = analyse(updating("f32[4096,4096]", donated=False))["tables"]
    assert tables["findings"] == [] and total(tables["donatable"], "bytes") == 4 * 4096**2


def test_two_hosts_save_what_each_does(tmp_path):
    for host in ("node0", "node1"):
        space = updating("f32[4096,4096]", donated=False, copy_us=60)
        space.hostname = host
        space.save(tmp_path / f"{host}.xplane.pb")
    (found,) = report(tmp_path)["tables"]["findings"]
    assert found["saving_s"] == us(STEPS * 60) and "64.0 MiB" in found["message"]


def test_the_first_screen_gives_evidence_remedy_and_saving(tmp_path):
    screen = " ".join(run("report", with_transpose(350).save(tmp_path / "t.pb")).stdout.split())
    assert "350 µs a step" in screen and "axis order" in screen and "Saves up to 20%" in screen


def codes_in(name):
    return [row["code"] for row in report(CORPUS / name)["tables"]["findings"]]


@needs_corpus
def test_offloading_on_a_tpu_is_an_exposed_copy():
    assert codes_in("xplane/tpu-v6e-offload.xplane.pb")[0] == "exposed_copy"


@needs_corpus
def test_chosen_steps_keep_the_op_that_each_device_is_in_at_their_start():
    """The hundred steps are alike, so two of them must save what all do."""
    path = CORPUS / "xplane/tpu-v6e-offload.xplane.pb"
    whole, part = (report(path, *steps)["tables"]["findings"][0] for steps in ([], ["--steps=1:3"]))
    assert part["saving_share"] == pytest.approx(whole["saving_share"], abs=0.01)


@needs_corpus
def test_a_small_bert_is_launch_bound_and_a_model_of_large_ops_is_not():
    assert "launch_bound" in codes_in("pytorch/h100-bert-small.json.gz")
    assert "launch_bound" not in codes_in("pytorch/mi300-timesformer.json.gz")


@needs_corpus
def test_attention_by_bmm_is_unfused_and_by_sdpa_is_not():
    assert "unfused_attention" in codes_in("pytorch/mi300-timesformer.json.gz")
    assert "unfused_attention" not in codes_in("pytorch/h100-qwen.json.gz")


@needs_corpus
def test_a_batch_on_its_way_to_the_gpu_is_no_layout_copy():
    codes = codes_in("pytorch/mi300-resnet-recompute.json.gz")
    assert "exposed_copy" in codes and "layout_copies" not in codes


@needs_corpus
def test_the_remedy_is_in_the_users_framework():
    found = report(CORPUS / "pytorch/mi300-owlv2.json.gz")["tables"]["findings"][0]
    assert found["code"] == "input_bound" and "num_workers" in found["remedy"]


@needs_corpus
def test_pytorch_has_nothing_to_donate():
    assert report(CORPUS / "pytorch/v100-dlrm-8ranks")["tables"]["donatable"] == []
