"""rt.watch_compiles: what compiled, where, for how long, and why."""

import dataclasses
import inspect
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import rooftrace as rt
from support import run_python

pytestmark = pytest.mark.slow


def floats(size, dtype=np.float32):
    """NumPy's, since making one of JAX's is itself a compile."""
    return np.ones(size, dtype)


def new_step():
    def step(params, scale, mode="a"):
        return jax.tree.map(lambda leaf: leaf * scale, params)

    return jax.jit(step, static_argnames="mode")


def causes(watch):
    return [row["cause"] for row in watch.report.tables["compiles"]]


def test_each_compile_names_the_leaf_and_both_values():
    step, one = new_step(), np.float32(1)
    with rt.watch_compiles() as watch:
        step({"w": floats(3), "b": floats(1)}, one, mode="a")
        step({"w": floats(3), "b": floats(1)}, one, mode="a")
        step({"w": floats(4), "b": floats(1)}, one, mode="a")
        step({"w": floats(4), "b": floats(1, np.int32)}, one, mode="a")
        step({"w": floats(4), "b": floats(1, np.int32)}, 1.0, mode="a")
        step({"w": floats(4), "b": floats(1, np.int32)}, 1.0, mode="b")
        step({"w": floats(3)}, one, mode="a")
    assert causes(watch) == [
        "first call",
        "params['w']: shape (3,) → (4,)",
        "params['b']: dtype float32 → int32",
        "scale: weak type False → True",
        "mode: static value 'a' → 'b'",
        "params['b']: shape (1,) → absent",
    ]
    assert (watch.report.summary["compiles"], watch.report.summary["recompiles"]) == (6, 5)
    change = watch.report.tables["arguments"][0]
    assert (change["argument"], change["old"], change["new"]) == ("params['w']", "(3,)", "(4,)")
    assert "Pad to a few fixed shapes" in " ".join(str(watch.report).split())


def test_a_committed_copy_compiles_and_a_numpy_array_does_not():
    double, x = jax.jit(lambda x: 2 * x), jnp.zeros(1)
    committed = jax.device_put(x, jax.devices()[0])
    with rt.watch_compiles() as watch:
        double(x), double(np.zeros(1, np.float32)), double(committed)
    assert causes(watch) == ["first call", "x: placement uncommitted → committed to cpu:0"]


def test_a_call_from_before_the_watch_is_the_one_compared_with():
    step = new_step()
    step(floats(3), 1.0, "a")
    with rt.watch_compiles() as shapes:
        step(floats(5), 1.0, "a")
    with rt.watch_compiles() as statics:
        step(floats(5), 1.0, "b")
    with rt.watch_compiles() as placements:
        step(jax.device_put(floats(5), jax.devices()[0]), 1.0, "b")
    assert causes(shapes) == ["params: shape (3,) → (5,)"]
    assert causes(statics) == ["mode: static value 'a' → 'b'"]
    assert "params is committed to cpu:0" in causes(placements)[0]


def test_a_function_made_in_a_loop_is_told_from_a_first_call():
    with rt.watch_compiles() as watch:
        for _ in range(2):
            jax.jit(lambda x: x + 1)(floats(2))
    assert causes(watch)[0] == "first call" and "new function object" in causes(watch)[1]


def test_a_setting_and_a_pytrees_static_field_are_causes():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class State:
        value: jax.Array
        epoch: int = dataclasses.field(metadata={"static": True})

    read = jax.jit(lambda state: state.value + 1)
    with rt.watch_compiles() as watch:
        read(State(floats(2), 41))
        read(State(floats(2), 42))
        with jax.default_matmul_precision("highest"):
            read(State(floats(2), 42))
    _, field, setting = causes(watch)
    assert field.startswith("state: structure") and "41" in field and "42" in field
    assert setting == "jax_default_matmul_precision: setting None → highest"


def test_a_new_structure_is_not_blamed_on_a_setting_of_the_call_before():
    read = jax.jit(lambda state: state["x"] + 1)
    with rt.watch_compiles() as watch:
        read({"x": floats(2)})
        with jax.default_matmul_precision("highest"):
            read({"x": floats(2)})
        read({"x": floats(2), "mask": None})
    assert causes(watch)[2] == "state: structure {'x': *} → {'mask': None, 'x': *}"


def test_a_static_object_with_no_equality_is_found():
    class Config:
        def __repr__(self):
            return "Config()"

    step, first, second = new_step(), Config(), Config()
    with rt.watch_compiles() as watch:
        step(floats(2), 1.0, first), step(floats(2), 1.0, second)
    assert "mode: a static value that prints as before" in causes(watch)[1]


def test_the_stages_are_timed_apart_at_the_calling_line():
    inner = jax.jit(lambda x: time.sleep(0.1) or x + 1)
    outer = jax.jit(lambda x: inner(x) * 2)
    with rt.watch_compiles() as watch:
        start = time.perf_counter()
        _, line = outer(floats(2)), inspect.currentframe().f_lineno
        wall_s = time.perf_counter() - start
    (row,) = watch.report.tables["compiles"]
    assert row["source"] == f"{__file__}:{line}"
    assert row["trace_s"] >= 0.1 and row["lower_s"] > 0 and row["xla_compile_s"] > 0
    assert row["time_s"] == pytest.approx(row["trace_s"] + row["lower_s"] + row["xla_compile_s"])
    assert row["time_s"] == watch.report.summary["compile_s"] <= wall_s


def test_programs_lowered_first_and_compiled_later_keep_their_arguments():
    step = new_step()
    with rt.watch_compiles() as watch:
        for lowered in [step.lower(floats(size), 1.0) for size in (2, 3)]:
            lowered.compile()
    assert causes(watch) == ["first call", "params: shape (2,) → (3,)"]


def test_a_callback_that_takes_the_slow_path_is_no_compile():
    called = jax.jit(lambda x: jax.pure_callback(np.sin, x, x))
    with rt.watch_compiles() as watch:
        for _ in range(3):
            called(floats(2)).block_until_ready()
    assert watch.report.summary["compiles"] == 1


def test_nnx_grad_and_other_threads_are_seen():
    model = nnx.Linear(2, 2, rngs=nnx.Rngs(0))

    @nnx.jit
    def forward(model, batch):
        return model(batch)

    @jax.jit
    def loss(x):
        return jnp.sin(x).sum()

    with rt.watch_compiles(only=forward) as watch, rt.watch_compiles(only="loss") as gradients:
        forward(model, floats((1, 2)))
        thread = threading.Thread(target=forward, args=(model, floats((7, 2))))
        thread.start(), thread.join()
        jax.grad(loss)(floats(2))
    assert causes(watch) == ["first call", "batch: shape (1, 2) → (7, 2)"]
    assert causes(gradients) == ["first call"] * 2


def test_max_compiles_is_an_assertion_that_gives_the_cause():
    step = new_step()
    with rt.watch_compiles(max_compiles=1):
        step(floats(2), 1.0), step(floats(2), 2.0)
    with (
        pytest.raises(AssertionError, match=r"(?s)compiled 1 time,.*shape \(2,\) → \(3,\)"),
        rt.watch_compiles(max_compiles=0),
    ):
        step(floats(3), 1.0)


def test_an_exception_passes_through_and_ends_the_watch():
    step = new_step()
    with pytest.raises(KeyError), rt.watch_compiles(max_compiles=0) as watch:
        step(floats(2), 1.0)
        raise KeyError
    step(floats(3), 1.0)
    assert watch.report.summary["compiles"] == 1


DISK_CACHE = """
    import json, jax, numpy as np, rooftrace as rt

    def tiny(x): return x + 1
    def kept(x): return x * 2
    def talks(x): return jax.pure_callback(np.sin, x, x)
    def unordered(x):
        for name in {"alpha", "beta", "gamma", "delta", "epsilon", "zeta"}:
            x = jax.numpy.sin(x) * ord(name[0])
        return x

    x = np.ones(2, np.float32)
    with rt.watch_compiles() as watch:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 60)
        jax.jit(tiny)(x)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        for function in (kept, talks, unordered):
            jax.jit(function)(x)
    rows = {row["function"]: row for row in watch.report.tables["compiles"]}
    print(json.dumps({**rows, "summary": watch.report.summary}))
"""


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("cache"))
    return [
        run_python(DISK_CACHE, JAX_COMPILATION_CACHE_DIR=cache, PYTHONHASHSEED=seed)
        for seed in "12"
    ]


def test_it_says_why_the_disk_cache_did_not_store(two_processes):
    for rows in two_processes:
        assert rows["tiny"]["disk_cache"] == "not stored"
        assert "under the threshold of 60.0 s" in rows["tiny"]["disk_cache_reason"]
    # Newer releases of JAX do store a program that has a callback.
    if two_processes[1]["talks"]["disk_cache"] != "loaded":
        assert "host callback" in two_processes[0]["talks"]["disk_cache_reason"]


def test_a_load_from_disk_is_timed_and_is_no_compile(two_processes):
    first, second = two_processes
    assert (first["kept"]["disk_cache"], second["kept"]["disk_cache"]) == ("stored", "loaded")
    assert second["kept"]["disk_load_s"] > 0 == second["kept"]["xla_compile_s"]
    assert second["kept"]["trace_s"] > 0
    assert first["summary"]["compiles"] == 4
    assert second["summary"]["compiles"] == 4 - second["summary"]["disk_loads"] < 4


def test_a_function_that_lowers_differently_shows_in_its_hash(two_processes):
    first, second = two_processes
    assert first["kept"]["module_hash"] == second["kept"]["module_hash"]
    assert first["unordered"]["module_hash"] != second["unordered"]["module_hash"]
    assert "held 1 other program" in second["unordered"]["disk_cache_reason"]


def test_a_setting_that_changed_since_before_the_watch_is_no_first_call():
    square, x = jax.jit(lambda x: x @ x), jnp.ones((2, 2))
    square(x)
    with rt.watch_compiles() as watch, jax.default_matmul_precision("highest"):
        square(x)
    assert "another setting" in watch.report.tables["compiles"][0]["cause"]


def test_a_pmapped_function_is_no_eager_op():
    def double(x):
        return 2 * x

    mapped, x = jax.pmap(double), jnp.ones((1, 3))
    with rt.watch_compiles() as watch:
        mapped(x)
    (row,) = watch.report.tables["compiles"]
    assert row["function"] == "double"
    assert not row["eager"] and row["definition"] == f"{__file__}:{double.__code__.co_firstlineno}"
