"""What a compiler would do to a function, and so whether it fits and how long it takes."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import rooftrace as rt
from varied_programs import PROGRAMS

GIB = 2**30
TOKENS, WIDTH, HIDDEN, LAYERS = 65536, 1024, 8192, 32


def half(*shape, dtype=jnp.bfloat16, sharding=None):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def line_of(function, words):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if words in line)}"


def findings(report):
    return {row["code"]: row for row in reversed(list(report.tables["findings"]))}


def layer(x, w):
    hidden = checkpoint_name(x @ w[0], "hidden")
    return x + jax.nn.relu(hidden) @ w[1]


def looped(each):
    def loss(params, x):
        for w in params:
            x = each(x, w)
        return (x.astype(jnp.float32) ** 2).mean()

    params = [(half(WIDTH, HIDDEN), half(HIDDEN, WIDTH))] * LAYERS
    return jax.grad(loss), params, half(TOKENS, WIDTH)


def scanned(each, tokens=TOKENS):
    def loss(params, x):
        x, _ = lax.scan(lambda x, w: (each(x, w), None), x, params)
        return (x.astype(jnp.float32) ** 2).mean()

    params = (half(LAYERS, WIDTH, HIDDEN), half(LAYERS, HIDDEN, WIDTH))
    return jax.grad(loss), params, half(tokens, WIDTH)


@pytest.mark.parametrize("device", ["h100", "tpu_v5p"])
def test_checkpointed_layers_are_recomputed_one_at_a_time(device):
    """Inputs take 4 GiB, weights and gradients up to 2, and one layer's arrays 2 or 3."""
    report = rt.cost(*looped(jax.checkpoint(layer)), device=device)
    assert 7 * GIB < report.summary["peak_memory_bytes"] < 9 * GIB
    assert "remat_available" not in findings(report)


@pytest.mark.parametrize("form", [looped, scanned])
def test_remat_is_offered_with_what_it_then_frees_and_costs(form):
    plain = rt.cost(*form(layer), device="h100")
    again = rt.cost(*form(jax.checkpoint(layer)), device="h100").summary
    advice = findings(plain)["remat_available"]
    assert plain.summary["peak_memory_bytes"] > LAYERS * GIB
    freed = plain.summary["peak_memory_bytes"] - again["peak_memory_bytes"]
    assert advice["saving_bytes"] == pytest.approx(freed, rel=0.1)
    slower_s = again["step_time_s"] - plain.summary["step_time_s"]
    assert slower_s < advice["cost_s"] < plain.summary["step_time_s"] / 2
    assert plain.tables["memory_roles"][0]["role"] == "saved"


@pytest.mark.parametrize("form", [looped, scanned])
def test_what_is_offloaded_leaves_the_peak_and_takes_time(form):
    def keeping(on_device, on_host):
        policy = jax.checkpoint_policies.save_and_offload_only_these_names(
            names_which_can_be_saved=on_device,
            names_which_can_be_offloaded=on_host,
            offload_src="device",
            offload_dst="pinned_host",
        )
        return rt.cost(*form(jax.checkpoint(layer, policy=policy)), device="tpu_v6e").summary

    kept, moved = keeping(["hidden"], []), keeping([], ["hidden"])
    freed = kept["peak_memory_bytes"] - moved["peak_memory_bytes"]
    assert freed == pytest.approx(32 * GIB, abs=2 * GIB)
    assert moved["host_bytes"] == pytest.approx(32 * GIB, abs=1.01 * GIB)
    assert (kept["fits"], moved["fits"]) == (False, True)
    assert moved["step_time_s"] > 2 * 32 * GIB / 32e9 > kept["step_time_s"]


def decode_step(params, head, keys, values, x, at):
    """A token of Llama 3 8B, whose weights may be integers with a scale for each column."""

    def project(x, w):
        return x @ (w[0].astype(x.dtype) * w[1])

    def block(state, w):
        x, keys, values, i = state
        q = project(x, w["q"]).reshape(len(x), 8, 4, 128)
        new = [project(x, w[name]).reshape(1, len(x), 1, 8, 128) for name in "kv"]
        keys = lax.dynamic_update_slice(keys, new[0], (i, 0, at, 0, 0))
        values = lax.dynamic_update_slice(values, new[1], (i, 0, at, 0, 0))
        weights = jax.nn.softmax(jnp.einsum("bkgd,bskd->bkgs", q, keys[i]))
        x += project(jnp.einsum("bkgs,bskd->bkgd", weights, values[i]).reshape(x.shape), w["out"])
        x += project(jax.nn.silu(project(x, w["gate"])) * project(x, w["up"]), w["down"])
        return (x, keys, values, i + 1), None

    (x, keys, values, _), _ = lax.scan(block, (x, keys, values, 0), params)
    return project(x, head), keys, values


def decoding(batch, dtype=jnp.bfloat16, **options):
    sizes = {"q": (4096, 4096), "k": (4096, 1024), "v": (4096, 1024), "out": (4096, 4096)}
    sizes |= {"gate": (4096, 14336), "up": (4096, 14336), "down": (14336, 4096)}
    params = {name: (half(32, *s, dtype=dtype), half(32, s[1])) for name, s in sizes.items()}
    head, cache = (half(4096, 128256, dtype=dtype), half(128256)), half(32, batch, 8192, 8, 128)
    arguments = params, head, cache, cache, half(batch, 4096), half(dtype=jnp.int32)
    return rt.cost(decode_step, *arguments, device="h100", **options)


@pytest.mark.parametrize(("batch", "floor_s"), [(1, 4.8e-3), (32, 14.7e-3)])
def test_decoding_reads_the_weights_and_the_cache_once(batch, floor_s):
    summary = decoding(batch, donate_argnums=(2, 3)).summary
    assert summary["predicted_s"] == pytest.approx(floor_s, rel=0.06)
    assert floor_s < summary["step_time_s"] < 2 * floor_s


def test_weights_of_half_the_size_decode_twice_as_fast():
    wide, narrow = (decoding(1, t, donate_argnums=(2, 3)).summary for t in (jnp.bfloat16, jnp.int8))
    assert wide["predicted_s"] / narrow["predicted_s"] == pytest.approx(2, rel=0.1)


def test_a_cache_that_is_not_donated_is_copied():
    kept, donated = decoding(32), decoding(32, donate_argnums=(2, 3))
    advice = findings(kept)["donation_available"]
    assert advice["saving_bytes"] == 32 * GIB
    assert kept.summary["peak_memory_bytes"] - donated.summary["peak_memory_bytes"] == 32 * GIB
    slower_s = kept.summary["step_time_s"] - donated.summary["step_time_s"]
    assert advice["saving_s"] == pytest.approx(slower_s, rel=0.01)
    assert slower_s > 2 * 32 * GIB / 3.35e12
    assert donated.tables["memory_roles"][0]["role"] == "cache"


@pytest.mark.parametrize("stage", ["lowered", "compiled"])
def test_what_a_scan_saves_has_the_line_that_computed_it(stage):
    def saving(x, w):
        hidden = x @ w[0]
        return x + jnp.tanh(hidden) @ w[1]

    largest = rt.cost(*scanned(saving, 8192), stage=stage).tables["buffers"][0]
    assert (largest["holds"], largest["source"]) == ("saved", line_of(saving, "jnp.tanh"))


def test_a_matmul_that_the_compiler_rewrote_keeps_its_own_scope():
    def attend(x, weights, w):
        with jax.named_scope("v"):
            v = (x @ w).reshape(2, 128, 4, 64)
        with jax.named_scope("mix"):
            return jnp.einsum("bhk,bkhd->bhd", weights, v).reshape(2, 256) + 1

    shapes = (2, 128, 256), (2, 4, 128), (256, 256)
    report = rt.cost(attend, *(half(*shape, dtype=jnp.float32) for shape in shapes))
    flops = {row["scope"]: row["matmul_flops"] for row in report.tables["scopes"]}
    assert (flops["v"], flops["mix"]) == (2 * 2 * 128 * 256 * 256, 2 * 2 * 4 * 128 * 64)


@pytest.mark.slow
@pytest.mark.skipif(jax.__version_info__[:2] != (0, 10), reason="JAX 0.10's compiler is modelled")
@pytest.mark.parametrize("program", PROGRAMS)
def test_bytes_and_memory_are_near_the_cpu_compilers_own(program):
    function, arguments = program()
    modelled = rt.cost(function, *arguments, stage="lowered").summary
    compiled = rt.cost(function, *arguments).summary
    assert compiled["memory_basis"] == "exact"
    for name in ("bytes", "peak_memory_bytes"):
        assert modelled[name] == pytest.approx(compiled[name], rel=0.25)


def test_what_is_written_twice_is_computed_once_and_still_fused():
    def chain(x):
        return (x * x + x) * x

    x = half(1024, 1024)
    summary = rt.cost(lambda x: chain(x) + chain(x), x, device="h100").summary
    assert summary["bytes"] == 2 * 1024 * 1024 * 2


on = partial(NamedSharding, AbstractMesh((4,), ("data",), (AxisType.Auto,)))


def two_layers(w, x, stray=None):
    hidden = jax.nn.relu(x @ w[0])
    if stray is not None:
        hidden = lax.with_sharding_constraint(hidden, on(stray))
    return lax.with_sharding_constraint(jnp.tanh(hidden) @ w[1], x_sharding(stray))


def x_sharding(stray):
    return on(P()) if stray == P(None, None) else on(P("data"))


def sharded(batch, stray=None):
    weights = half(2, 4096, 4096, sharding=on(P()))
    x = half(32768, 4096, sharding=on(batch))
    return rt.cost(partial(two_layers, stray=stray), weights, x, device="h100")


@pytest.mark.slow
def test_a_replicated_step_is_found_and_does_not_count_as_utilization():
    split, repeated = sharded(P("data")), sharded(P(), P(None, None))
    assert not {"replicated_work", "resharding"} & set(findings(split))
    advice = findings(repeated)["replicated_work"]
    assert advice["saving_s"] == pytest.approx(0.75 * repeated.summary["step_time_s"])
    shares = [report.summary["model_utilization_share"] for report in (split, repeated)]
    assert shares[0] / shares[1] == pytest.approx(4, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("stray", [P(None, "data"), P()])
def test_a_stray_constraint_is_found_on_its_line(stray):
    if stray == P() and jax.__version_info__ >= (0, 12):
        pytest.xfail("XLA drops a constraint once it has spread to its operand")
    report = sharded(P("data"), stray)
    assert findings(report)["resharding"]["source"] == line_of(two_layers, "on(stray)")
    assert {row["axes"] for row in report.tables["collectives"]} == {"data"}
