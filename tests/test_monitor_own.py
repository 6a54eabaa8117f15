"""The monitor counts the job's own memory and GPUs, and leaves its signals and accounts alone."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time

import jax
import pytest

from builders.machine import Files
from support import COMMAND, refusal, report, run_python

pytestmark = pytest.mark.slow

MB = 10**6
FORKS = """
    import os, time
    shared = b"x" * 200_000_000
    for _ in range(4):
        if not os.fork():
            own = b"y" * {own}
            time.sleep(1)
            os._exit(0)
    for _ in range(4):
        os.wait()
"""


@pytest.mark.parametrize("own", [0, 50 * MB])
def test_memory_that_forks_share_counts_once(own):
    script = textwrap.dedent(FORKS).format(own=own)
    summary = report("--", sys.executable, "-c", script, verb="monitor")["summary"]
    assert 200 * MB + 4 * own < summary["peak_rss_bytes"] < 250 * MB + 4 * own


def test_a_window_leaves_the_kernels_mark_and_still_has_its_own_peak():
    script = """
        import json, resource, time, rooftrace as rt
        earlier = b"x" * 500_000_000
        del earlier
        with rt.monitor(interval=60, sensors=False) as window:
            spike = b"x" * 300_000_000
            time.sleep(0.25)
            del spike
        mark = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps([mark, window.report.summary["peak_rss_bytes"]]))
    """
    mark, peak = run_python(script)
    assert mark > 500 * MB > 360 * MB > peak > 300 * MB


COUNTS = """
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])
    if {leaves_group}:
        os.setpgrp()
    print("ready", flush=True)
    signal.sigwait([{number}])
    print(2 if signal.sigtimedwait([{number}], 0.5) else 1)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize(
    ("send", "leaves_group"), [(os.killpg, False), (os.kill, False), (os.killpg, True)]
)
def test_a_signal_reaches_the_job_once(number, send, leaves_group):
    script = textwrap.dedent(COUNTS).format(number=int(number), leaves_group=leaves_group)
    command = [COMMAND, "monitor", "--", sys.executable, "-c", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as job:
        assert job.stdout.readline() == "ready\n"
        time.sleep(0.05)
        send(job.pid, number)
        assert job.communicate(timeout=20)[0] == "1\n"


def names(watched):
    return [row["name"] for row in watched.tables["gpus"]]


@pytest.mark.parametrize(("visible", "expected"), [("0", ["c"]), ("2,1", ["b", "a"])])
def test_hip_numbers_gpus_as_the_compute_driver_lists_them(machine, monkeypatch, visible, expected):
    buses = {"a": 0x05, "b": 0x26, "c": 0xC5}
    for card, (name, bus) in enumerate(buses.items()):
        machine.amd_gpu(f"card{card}", f"0000:{bus:02x}:00.0", product_name=name)
    nodes = machine.sysfs / "class/kfd/kfd/topology/nodes"
    Files(nodes / "0", properties="cpu_cores_count 96\nsimd_count 0\nlocation_id 0\n")
    for node, name in [(2, "c"), (9, "a"), (10, "b")]:
        properties = f"simd_count 1216\nlocation_id {buses[name] << 8}\ndomain 0\n"
        Files(nodes / str(node), properties=properties)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", visible)
    assert names(machine.glance()) == expected


@pytest.fixture
def jax_picks():
    yield lambda gpus: jax.config.update("jax_cuda_visible_devices", gpus)
    jax.config.update("jax_cuda_visible_devices", "all")


def test_a_process_counts_the_gpu_that_jax_picked(machine, monkeypatch, jax_picks):
    machine.nvidia_gpus(8)
    jax_picks("3")
    assert [row["index"] for row in machine.glance().tables["gpus"]] == [3]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert [row["index"] for row in machine.glance().tables["gpus"]] == [7]


def test_it_may_pick_inside_the_window(machine, jax_picks):
    machine.nvidia_gpus(8)
    with machine.monitor() as window:
        jax_picks("3")
    summary = window.report.summary
    assert (summary["gpus"], summary["peak_gpu_power_w"]) == (1, 100)
    assert summary["mean_gpu_power_w"] == pytest.approx(100)


def test_a_command_may_choose_its_gpus_with_env(machine):
    machine.nvidia_gpus(4)
    command = ["env", "CUDA_VISIBLE_DEVICES=2", "true"]
    document = report("--nvml", machine.nvml, "--", *command, verb="monitor")
    assert [row["index"] for row in document["tables"]["gpus"]] == [2]


def device_file(path, **changed):
    roofs = {"compute_roofs": {"bf16": 989e12, "f32": 67e12}, "memory_roofs": {"main": 3e12}}
    path.write_text(json.dumps(roofs | changed))
    return path


def test_a_device_file_may_use_any_letter_case(tmp_path):
    path = device_file(tmp_path / "d.json", vendor="TPU", compute_roofs={"BF16": 9e14})
    document = report(path, verb="device")
    assert document["summary"]["vendor"] == "tpu"
    assert document["tables"]["compute_roofs"][0]["dtype"] == "bf16"


@pytest.mark.parametrize(
    "changed",
    [
        {"compute_roofs": {"bf16": 989, "f32": 67e12}},
        {"compute_roofs": {"bf16": 989e24}},
        {"memory_roofs": {"main": 3e12, "l2": 5500}},
        {"link_bytes_per_s": 450},
    ],
)
def test_an_impossible_peak_is_refused(tmp_path, changed):
    assert "no device has" in refusal("device", device_file(tmp_path / "d.json", **changed))
