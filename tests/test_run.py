"""`rooftrace run` on scripts that know nothing of it."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time

import pytest

from support import COMMAND, by, refusal, report, run

slow = pytest.mark.slow

STEP_FLOPS = 2 * 64**3
PLAIN = """
import os, sys, time
import jax, jax.numpy as jnp

@jax.jit
def train_step(x):
    return jnp.tanh(x @ x)

x = jnp.ones((64, 64))
"""
LOOP = """
for number in range(12):
    x = train_step(x)
"""
ANNOTATED_LOOP = """
for number in range(12):
    with jax.profiler.StepTraceAnnotation("train", step_num=500 + number):
        x = train_step(x)
"""
LOOP_UNTIL_REPORTED = """
x = train_step(x)
print("running", flush=True)
while not os.path.exists("report.json"):
    x = train_step(x).block_until_ready()
    time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The job's Python has no rooftrace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return tmp_path


def script(*parts, name="train.py"):
    with open(name, "w") as file:
        file.write("".join(map(textwrap.dedent, parts)))
    return sys.executable, name


def profile(command, *flags, **more):
    """The saved report, and the command's result."""
    result = run("run", "-o", "report.json", *flags, "--", *command, **more)
    assert os.path.exists("report.json"), result.stderr
    return saved(), result


def saved():
    with open("report.json") as file:
        return json.load(file)


def start(command, *flags, **more):
    words = [COMMAND, "run", "-o", "report.json", *flags, "--", *command]
    return subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **more
    )


def steps_of(document):
    return [row["step"] for row in document["tables"]["steps"] if not row["cut_off"]]


def assert_holds_exactly(document, steps, program="jit_train_step"):
    assert steps_of(document) == list(steps)
    assert by(document["tables"]["programs"])[program]["runs"] == len(steps)
    assert len({row["flops"] for row in document["tables"]["steps"]}) == 1


def traces(folder):
    return sorted(folder.glob("rooftrace-runs/plugins/profile/*/*.xplane.pb"))


@slow
def test_annotations_are_counted_from_0_and_the_jobs_output_passes_through(folder):
    ending = "print('out'); print('err', file=sys.stderr); sys.exit(7)"
    warm_up = "for _ in range(5): train_step(x)\n"
    command = script(PLAIN, warm_up, ANNOTATED_LOOP, ending)
    document, result = profile(command, "--steps", "3:7", status=7)
    assert_holds_exactly(document, range(503, 507))
    assert document["summary"]["matmul_flops"] == 4 * STEP_FLOPS
    assert result.stdout == "out\n" and "err\n" in result.stderr
    assert len(traces(folder)) == 1
    assert os.listdir("rooftrace-runs") == ["plugins"]
    assert report("rooftrace-runs")["summary"] == document["summary"]


@slow
@pytest.mark.parametrize(
    ("call", "function", "steps"),
    [
        ("train_step", "train_step", range(0, 2)),
        ("train_step.lower(x).compile()", "train_step", range(9, 12)),
        ("Trainer().update; train_step(train_step(x))", "Trainer.update", range(1, 4)),
    ],
    ids=["jitted", "compiled", "plain method"],
)
def test_the_calls_of_a_function_are_counted(call, function, steps):
    code = f"""
        class Trainer:
            def update(self, x, *, times=1):
                assert times == 1 and __class__ is Trainer
                return train_step(x)
        step = {call}
        for number in range(12):
            with jax.profiler.StepTraceAnnotation("other", step_num=77), jax.debug_nans(False):
                x = step(x)
    """
    flags = "--function", function, "--steps", f"{steps.start}:{steps.stop}"
    document, _ = profile(script(PLAIN, code), *flags)
    assert_holds_exactly(document, steps)


@slow
def test_a_pmap_is_counted_and_a_workers_import_of_jax_does_no_harm():
    code = """
        import multiprocessing
        if __name__ == "__main__":
            step = jax.pmap(train_step.__wrapped__)
            with multiprocessing.get_context("spawn").Pool(1) as workers:
                for number in range(8):
                    workers.apply(time.sleep, (0.02,))
                    step(jnp.ones((1, 64, 64))).block_until_ready()
    """
    document, result = profile(script(PLAIN, code), "--steps", "3:6")
    assert steps_of(document) == [3, 4, 5] and "calls of train_step" in result.stderr
    assert document["summary"]["matmul_flops"] == 3 * STEP_FLOPS
    assert min(row["time_s"] for row in document["tables"]["steps"]) > 0.02


NNX = """
import jax.numpy as jnp
from flax import nnx

model = nnx.Linear(64, 64, rngs=nnx.Rngs(0))

@nnx.jit
def train_step(model, x):
    model.kernel[...] -= 0.1 * nnx.grad(lambda m: (m(x) ** 2).sum())(model).kernel[...]

for _ in range(12):
    train_step(model, jnp.ones((64, 64)))
"""
EQUINOX = """
import equinox as eqx, jax, jax.numpy as jnp

model = eqx.nn.Linear(64, 64, key=jax.random.key(0))

@eqx.filter_jit
def train_step(model, x):
    gradients = eqx.filter_grad(lambda m: (jax.vmap(m)(x) ** 2).sum())(model)
    return eqx.apply_updates(model, jax.tree.map(lambda g: -1e-4 * g, gradients))

for _ in range(12):
    model = train_step(model, jnp.ones((64, 64)))
"""


@slow
@pytest.mark.parametrize("code", [NNX, EQUINOX], ids=["nnx", "equinox"])
def test_a_librarys_jit_is_counted_under_python_m(code):
    script(code)
    flags = "--function", "train_step", "--steps", "4:7"
    document, _ = profile([sys.executable, "-m", "train"], *flags)
    assert_holds_exactly(document, range(4, 7))
    assert document["summary"]["matmul_flops"] == 3 * 2 * STEP_FLOPS


@slow
def test_by_default_the_largest_function_is_recorded_once_compiling_has_settled():
    code = """
        scale = jax.jit(lambda x: x * 2)
        for number in range(16):
            x = train_step(scale(jnp.ones((64, 64) if number >= 2 else (32, 32))))
        while not os.path.exists("report.json"):  # or the first report might hold the next compile
            time.sleep(0.01)
        train_step(x.astype(jnp.bfloat16))
    """
    document, result = profile(script(PLAIN, code))
    assert_holds_exactly(document, range(5, 10))  # step 2 compiles, and 3 and 4 do not
    causes = [r["cause"] for r in document["tables"]["compiles"] if r["function"] == "train_step"]
    assert causes == ["first call", "x: shape (32, 32) → (64, 64)", "x: dtype float32 → bfloat16"]
    assert "train_step at train.py:" in result.stderr and "after the window" in result.stderr


@slow
def test_a_wrong_guess_gives_way_to_the_larger_function_that_follows():
    code = """
        @jax.jit
        def make_layer(x):
            return x + 1
        @jax.jit
        def update(x):
            return train_step(train_step(x))
        layers = [make_layer(x) for _ in range(12)]
        for number in range(12):
            x = update(x)
    """
    document, _ = profile(script(PLAIN, code), "--steps", "4:6")
    assert_holds_exactly(document, range(4, 6), "jit_update")


@slow
def test_a_crash_inside_the_window_leaves_the_steps_before_it():
    # The child saves no second trace. It skips Python's teardown, where JAX 0.8 hangs after a fork.
    leave = "import atexit; atexit._run_exitfuncs(); os._exit(0)"
    fork = f"    if number == 5 and not os.fork(): {leave}\n"
    crash = "    if number == 6: os.wait(); raise OSError('the data ran out')\n"
    flags = "--steps", "4:9", "--function", "train_step"
    document, result = profile(script(PLAIN, LOOP + fork + crash), *flags, status=1)
    assert_holds_exactly(document, range(4, 7))
    assert "OSError: the data ran out" in result.stderr and "_rooftrace" not in result.stderr
    assert result.stderr.count("the job crashed in the window") == 1


@slow
def test_a_job_that_is_killed_inside_the_window_gives_its_signal_and_an_explanation():
    kill = "    if number == 6: os.kill(os.getpid(), 9)\n"
    result = run("run", "--steps", "4:9", "--", *script(PLAIN, LOOP + kill), status=137)
    assert "killed inside the window" in result.stderr
    assert not os.path.exists("rooftrace-runs")


@slow
def test_a_window_that_is_never_reached_tells_what_was_seen():
    command = script(PLAIN, LOOP)
    result = run(
        "run", "--strict", "--steps", "2:4", "--function", "typo", "--", *command, status=3
    )
    assert "never reached the window" in result.stderr
    assert "calls of train_step: 12" in result.stderr and "first call" in result.stderr


@slow
def test_a_fault_of_ours_does_not_end_the_job():
    blocked = "os.mkdir('rooftrace-runs/plugins'); open('rooftrace-runs/plugins/profile', 'w')\n"
    result = run("run", "--", *script(PLAIN, blocked, LOOP, "print('finished')"))
    assert result.stdout == "finished\n"
    assert "it ran on unwatched: NotADirectoryError" in result.stderr


@slow
def test_the_jobs_own_use_of_the_profiler_comes_first():
    own = """
        for number in range(12):
            if number == 6: jax.profiler.start_trace("own")
            x = train_step(x).block_until_ready()
            if number == 7: jax.profiler.stop_trace()
    """
    document, _ = profile(script(PLAIN, own), "--steps", "4:9")
    assert_holds_exactly(document, range(4, 6))
    assert report("own")["summary"]["matmul_flops"] == 2 * STEP_FLOPS


@slow
def test_a_window_of_seconds_is_reported_while_the_job_runs():
    ask = "x = train_step(x); import signal; signal.raise_signal(signal.SIGUSR2)"
    flags = "--json", "--on-signal", "USR2", "--for", "0.5"
    document, result = profile(script(PLAIN, ask, LOOP_UNTIL_REPORTED), *flags)
    job, _, ours = result.stdout.partition("\n")
    assert job == "running" and json.loads(ours) == document
    (recording,) = document["tables"]["recordings"]
    runs = by(document["tables"]["programs"])["jit_train_step"]["runs"]
    assert recording["length_s"] >= 0.5
    assert runs <= 1 + recording["length_s"] / 0.01  # each step sleeps so long


@slow
def test_a_window_waits_for_its_time():
    before = time.time()
    document, _ = profile(script(PLAIN, LOOP_UNTIL_REPORTED), "--after", "3")
    assert len(steps_of(document)) == 5
    assert document["tables"]["recordings"][0]["started_s"] >= before + 3


@slow
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_opens_one_window_and_kills_no_shell_in_between(send, folder):
    command = "sh", "-c", '"$@"; exit 5', "sh", *script(PLAIN, LOOP_UNTIL_REPORTED)
    job = start(command, "--on-signal", "USR1", start_new_session=True)
    try:
        assert job.stdout.readline() == "running\n"
        time.sleep(0.5)
        assert traces(folder) == []
        send(job.pid, signal.SIGUSR1)
        assert job.wait(60) == 5
    finally:
        job.terminate()
    first = steps_of(saved())[0]
    assert_holds_exactly(saved(), range(first, first + 5))
    assert first > 3 and len(traces(folder)) == 1


def two_commands(command, flags, environments):
    jobs = [start(command, *flags, env=os.environ | own) for own in environments]
    try:
        said = [job.communicate(timeout=200)[1] for job in jobs]
    finally:
        for job in jobs:
            job.terminate()
    assert [job.returncode for job in jobs] == [0, 0], said
    return said


def assert_both_processes_hold(steps, folder):
    files = traces(folder)
    assert [file.name.rpartition("-")[2] for file in files] == [
        f"process{number}.xplane.pb" for number in (0, 1)
    ]
    assert files[0].parent == files[1].parent
    for file in files:
        assert_holds_exactly(report(file), steps)


@slow
def test_two_processes_of_a_cluster_share_a_run_and_the_first_reports(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    code = f"""
        import os, jax, jax.numpy as jnp
        from jax.sharding import NamedSharding, PartitionSpec as P
        jax.distributed.initialize("{address}", 2, int(os.environ["NUMBER"]),
                                   cluster_detection_method="deactivate",
                                   coordinator_bind_address="{address}")
        rows = NamedSharding(jax.sharding.Mesh(jax.devices(), ("rows",)), P("rows"))
        x = jax.jit(lambda: jnp.ones((64, 64)), out_shardings=rows)()
        @jax.jit
        def train_step(x):
            return x / x.sum()
    """
    said = two_commands(script(code, LOOP), ["--steps", "4:7"], [{"NUMBER": n} for n in "01"])
    assert_both_processes_hold(range(4, 7), folder)
    assert len(saved()["tables"]["hosts"]) == 2
    assert "compile" in said[0] and said[1].count("rooftrace: ") == 1


@slow
def test_the_ranks_of_a_launcher_share_a_run_without_a_cluster(folder):
    job = {"SLURM_JOB_ID": "12", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    ranks = [job | {"SLURM_PROCID": number} for number in "01"]
    lag = "time.sleep(3 * int(os.environ['SLURM_PROCID']))\n"
    two_commands(script(PLAIN, lag, LOOP), ["--steps", "4:7"], ranks)
    assert len(saved()["tables"]["hosts"]) == 2
    assert_both_processes_hold(range(4, 7), folder)
    assert traces(folder)[0].parent.name == "job_12_0"


def test_the_users_sitecustomize_runs_and_the_path_is_theirs(folder, monkeypatch):
    (folder / "own").mkdir()
    script("mark = 'theirs'", name="own/sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(folder / "own"))
    command = script("import sitecustomize, sys; print(sitecustomize.mark, sys.path)")
    result = run("run", "--", *command)
    assert result.stdout == subprocess.check_output(command, text=True)
    assert result.stdout.startswith("theirs") and "no process was seen to import" in result.stderr


def test_a_termination_reaches_the_job():
    job = start(["sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"])
    assert job.stdout.readline() == "ready\n"
    job.terminate()
    assert job.wait(30) == 9
    assert os.listdir() == []


def test_a_folder_of_the_users_stays_though_it_is_empty():
    os.mkdir("logs")
    run("run", "--directory", "logs", "--", "true")
    assert os.listdir("logs") == []


def test_a_missing_command_is_told_as_a_shell_tells_it():
    assert "cannot be run" in refusal("run", "--", "no-such-program", status=127)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--steps 5", 2, "takes A:B"),
        ("--steps 5:5", 2, "takes A:B"),
        ("--steps 1:2 --for 3", 2, "Leave out"),
        ("--after nan", 2, "takes seconds"),
        ("--on-signal TERM", 2, "USR1 or USR2"),
        ("--device h1000", 2, "is unknown"),
        ("--table typo", 2, "no table"),
        ("-o report.doc", 2, "known format"),
        ("--directory /dev/null/runs", 3, "cannot be kept"),
    ],
)
def test_bad_options_fail_before_the_job_starts(flags, status, words):
    assert words in refusal("run", *flags.split(), "--", "touch", "started", status=status)
    assert os.listdir() == []
