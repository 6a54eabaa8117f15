"""CPU time and memory: of a block, of a command, and of a pipeline's calls."""

import gc
import json
import os
import pty
import signal
import subprocess
import sys
import textwrap
import time

import jax.numpy as jnp
import pytest
from pytest import approx

import rooftrace as rt
from support import COMMAND, fresh_memory, refusal, report, run, run_python, spike

pytestmark = pytest.mark.slow

MB = 1_000_000


@pytest.fixture(autouse=True)
def without_garbage():
    """Earlier tests' garbage, if it were freed inside a window, would hide a rise."""
    gc.collect()


def rise(window):
    return window.report.summary["peak_rss_bytes"] - window.report.summary["start_rss_bytes"]


def python(code):
    return sys.executable, "-c", textwrap.dedent(code)


def test_a_spike_between_samples_is_in_the_peak_and_not_in_the_next_windows():
    with rt.monitor(interval=60) as first:
        spike(600 * MB)
    with rt.monitor(interval=60) as second:
        spike(50 * MB)
    assert first.report.summary["samples"] == 2
    assert rise(first) == approx(600 * MB, abs=15 * MB)
    assert rise(second) == approx(50 * MB, abs=15 * MB)


def test_a_new_peak_of_the_process_is_whole_however_brief():
    code = """
        import json, rooftrace as rt
        with rt.monitor(interval=60) as window:
            spike = b"x" * 300_000_000
            del spike
        print(json.dumps(window.report.summary))
    """
    summary = run_python(code)
    assert summary["peak_rss_bytes"] - summary["start_rss_bytes"] == approx(300 * MB, abs=5 * MB)


def test_nested_windows_each_have_their_own_peak():
    with rt.monitor(interval=60) as outer:
        spike(200 * MB)
        with rt.monitor(interval=60) as inner:
            spike(50 * MB)
    assert rise(outer) == approx(200 * MB, abs=15 * MB)
    assert rise(inner) == approx(50 * MB, abs=15 * MB)


def test_growth_is_what_the_block_keeps():
    with rt.monitor() as window:
        kept = fresh_memory(100 * MB)
        time.sleep(0.3)
    summary = window.report.summary
    assert summary["rss_growth_bytes"] == approx(len(kept), abs=15 * MB)
    assert summary["start_rss_bytes"] < summary["mean_rss_bytes"] <= summary["peak_rss_bytes"]


def test_sampling_goes_on_under_the_gil_and_cpu_time_is_the_processs():
    with rt.monitor(interval=0.005) as window:
        start_s = time.process_time()
        sum(range(20_000_000))
        used_s = time.process_time() - start_s
    assert window.report.summary["samples"] > 10
    assert window.report.summary["cpu_s"] == approx(used_s, abs=0.03)


def test_a_block_that_raises_is_still_reported_and_leaves_no_thread_or_descriptor():
    counts = """
        import json, os, time, rooftrace as rt
        held = lambda: [len(os.listdir(f"/proc/self/{part}")) for part in ("task", "fd")]
        before = held()
        try:
            with rt.monitor(children=True) as window:
                during = held()
                1 / 0
        except ZeroDivisionError:
            time.sleep(0.2)  # a thread is listed for a moment after it is joined
            print(json.dumps([before, during, held(), window.report.kind]))
    """
    before, during, after, kind = run_python(counts)
    assert (during[0], after, kind) == (before[0] + 1, before, "monitor")


def test_a_forked_child_leaves_the_block_and_starts_its_own_monitor():
    forks = """
        import json, os, sys, rooftrace as rt
        statuses = []
        with rt.monitor(interval=0.001) as outer:
            for _ in range(20):
                if not (child := os.fork()):
                    break
                statuses.append(os.waitpid(child, 0)[1])
        if not child:
            with rt.monitor() as own:
                pass
            os._exit(own.report.summary["samples"] < 2)
        print(json.dumps([statuses, outer.report.summary["samples"] > 2, "jax" in sys.modules]))
    """
    assert run_python(forks) == [[0] * 20, True, False]


def test_watching_does_not_start_jaxs_backend():
    code = """
        import json, jax, rooftrace as rt
        with rt.monitor():
            pass
        jax.config.update("jax_num_cpu_devices", 3)
        print(jax.device_count())
    """
    assert run_python(code, JAX_PLATFORMS="cpu", XLA_FLAGS="") == 3


def test_a_monitor_that_has_not_run_or_is_running_says_so():
    window = rt.monitor()
    with pytest.raises(RuntimeError, match="has not run"):
        print(window.report)
    with window, pytest.raises(RuntimeError, match="is running"), window:
        pass


def test_a_blocks_children_count_only_if_asked_for():
    with rt.monitor(children=True, interval=0.02) as tree, rt.monitor() as alone:
        subprocess.run(python("import time; b = b'x' * 200_000_000; time.sleep(0.3)"), check=True)
    assert rise(tree) > 200 * MB > 20 * MB > rise(alone)


def test_a_small_child_is_not_charged_the_peak_that_it_inherits():
    code = """
        import subprocess, rooftrace as rt
        held = b"x" * 200_000_000
        with rt.monitor(children=True) as window:
            subprocess.run(["true"])
        print(window.report.summary["peak_rss_bytes"])
    """
    assert 200 * MB < run_python(code) < 260 * MB


def test_a_commands_whole_tree_is_summed_with_its_orphans(tmp_path):
    worker = tmp_path / "worker.py"
    worker.write_text(
        textwrap.dedent("""
            import os, sys, time
            held = b"x" * 100_000_000
            while time.process_time() < 0.3:
                pass
            open(f"{os.getpid()}.ready", "w").close()
            while sum(name.endswith("ready") for name in os.listdir()) < 3:
                time.sleep(0.01)
            time.sleep(0.5)
        """)
    )
    start = f"{sys.executable} {worker}"
    script = f"({start} &); sh -c '{start}; true' & {start}; wait"
    summary = report("--", "sh", "-c", script, verb="monitor", cwd=tmp_path)["summary"]
    assert 300 * MB < summary["peak_rss_bytes"] < 380 * MB
    assert 3 * 0.28 < summary["cpu_s"] < 3 * 0.3 + 0.8


def test_a_commands_spike_between_samples_is_in_the_peak():
    flags = ("--interval", 60, "--")
    summary = report(*flags, *python("b'x' * 600_000_000"), verb="monitor")["summary"]
    assert summary["samples"] == 2 and 600 * MB < summary["peak_rss_bytes"] < 640 * MB


def test_the_command_keeps_its_streams_its_flags_and_its_status():
    result = run("monitor", "sh", "-c", "cat; echo $0; exit 7", "--json", stdin=b"in\n", status=7)
    assert result.stdout == "in\n--json\n"
    assert "exit status 7" in result.stderr and "peak memory" in result.stderr


def test_a_command_that_cannot_run_gives_a_shells_status(tmp_path):
    assert "No such file" in refusal("monitor", "--", tmp_path / "missing", status=127)
    assert "Permission denied" in refusal("monitor", "--", tmp_path, status=126)
    assert "needs a command" in refusal("monitor", status=2)


def test_an_output_that_cannot_be_written_is_found_before_the_command_runs(tmp_path):
    refusal("monitor", "-o", tmp_path / "missing/job.json", "--", "touch", tmp_path / "ran")
    assert not (tmp_path / "ran").exists()


def test_the_figures_are_printed_even_if_they_cannot_be_saved(tmp_path):
    (tmp_path / "out").mkdir()
    result = run("monitor", "-o", tmp_path / "out/job.json", "rmdir", tmp_path / "out", status=3)
    assert "job.json" in result.stderr and "peak memory" in result.stderr


def test_a_saved_report_reads_back_the_same(tmp_path):
    run("monitor", "-o", tmp_path / "job.json", "--country", "SE", "--", "true")
    assert report(tmp_path / "job.json") == json.loads((tmp_path / "job.json").read_text())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_is_passed_on_and_the_report_still_comes(number):
    words = [COMMAND, "monitor", "--json", "sh", "-c", "echo ready; exec sleep 60"]
    with subprocess.Popen(["env", "--default-signal", *words], stdout=subprocess.PIPE) as watcher:
        watcher.stdout.readline()
        watcher.send_signal(number)
        assert json.load(watcher.stdout)["summary"]["exit_status"] == 128 + number
    assert watcher.returncode == 128 + number


def test_ctrl_c_at_a_terminal_reaches_the_command_once():
    counts = python("""
        import signal, time
        seen = []
        signal.signal(signal.SIGINT, lambda *_: seen.append(1))
        print("ready", flush=True)
        while not seen:
            time.sleep(0.01)
        time.sleep(0.3)
        raise SystemExit(40 + len(seen))
    """)
    terminal, line = pty.openpty()
    words = ["setsid", "--ctty", "--wait", COMMAND, "monitor", "--", *counts]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, stdin=line, **pipes) as watcher:
        watcher.stdout.readline()
        os.write(terminal, b"\x03")
        assert b"exit status 41" in watcher.communicate(timeout=30)[1]
    os.close(terminal)
    os.close(line)
    assert watcher.returncode == 41


def test_a_pipelines_temporary_is_in_its_peak_and_is_no_leak():
    summary = rt.pipeline_memory(spike, size=200 * MB, calls=4).summary
    assert summary["peak_usage_bytes"] == approx(200 * MB, abs=15 * MB)
    assert summary["retained_bytes"] < 15 * MB and summary["verdict"] == "steady"


def test_a_jax_temporary_is_awaited():
    used = rt.pipeline_memory(lambda: jnp.ones(25 * MB, "float32").sum(), calls=1)
    assert used.summary["peak_usage_bytes"] > 95 * MB
    assert used.summary["verdict"] == "inconclusive"


def test_a_cache_that_fills_once_is_retained_and_is_no_leak():
    cache = {}
    used = rt.pipeline_memory(lambda: cache or cache.update(table=fresh_memory(50 * MB)))
    assert used.summary["retained_bytes"] == approx(50 * MB, abs=5 * MB)
    assert used.summary["verdict"] == "steady"


def test_a_list_that_grows_is_a_leak():
    kept = []
    used = rt.pipeline_memory(lambda: kept.append(fresh_memory(5 * MB)))
    assert used.summary["growth_per_call_bytes"] == approx(5 * MB, rel=0.1)
    assert used.summary["verdict"] == "leak" and used.tables["findings"][0]["code"] == "leak"


def test_a_leak_of_small_arrays_is_found_exactly():
    kept = []
    summary = rt.pipeline_memory(lambda: kept.append(jnp.ones(100, "float32"))).summary
    assert (summary["array_growth_per_call_bytes"], summary["verdict"]) == (400, "leak")
