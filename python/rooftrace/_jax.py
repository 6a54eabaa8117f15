"""JAX, and the calls into it that it does not promise to keep. `make test-jax` tries them.

Those for caches, compile events and devices that are not here are in the other `_jax_*.py`.

Other modules take `jax` and `numpy` from here, so that their absence is explained in one place.
"""

from __future__ import annotations

import functools
import inspect
import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

try:
    import jax as jax
    import numpy as numpy
except ModuleNotFoundError as error:
    if error.name != "jax":
        raise
    raise ModuleNotFoundError(
        "This call runs JAX code, and JAX is not installed. Install it with: "
        "pip install 'rooftrace[jax]'. Reading traces with rt.analyze needs no JAX.",
        name="jax",
    ) from None

from jax._src import (
    compiler,
    core,
    distributed,
    pjit,
    profiler,
    sharding_impls,
    source_info_util,
    xla_bridge,
)
from jax._src.interpreters import partial_eval
from jax._src.lib import xla_client

ARRAY = xla_client.ArrayImpl
PACKAGE = os.path.dirname(__file__) + os.sep

# An op's source is the user's line, never one of ours.
source_info_util.register_exclusion(PACKAGE)


# ---- Jitted functions and their stages. Flax NNX wraps each of these in a class of its own. ----


def is_jitted(function: Any) -> bool:
    """By type, since a decorator around a jitted function copies its attributes."""
    return callable(function) and hasattr(type(function), "trace") and hasattr(function, "lower")


def behind_pmap(function: Any) -> Any:
    """`jax.pmap` jits a function of its own around the user's. Any other is returned as it is."""
    module = getattr(function, "__module__", None)
    # Before JAX 0.12 it is held in a WrappedFun, whose method was at first jitted itself.
    if module == "jax._src.linear_util":
        mapped = getattr(inspect.unwrap(function), "__self__", function)
    elif module == "jax._src.pmap":
        mapped = inspect.getclosurevars(inspect.unwrap(function)).nonlocals.get("fun", function)
    else:
        return function
    return mapped.f if hasattr(mapped, "call_wrapped") else mapped


def static_arguments(jitted: Any) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Their positions and their names."""
    info = getattr(getattr(jitted, "jitted_fn", jitted), "_jit_info", None)
    return (info.static_argnums, info.static_argnames) if info else ((), ())


def trace_disposably(jitted: Any, args: Any, kwargs: Any) -> Any:
    """JAX keeps what it compiles for as long as the Python function lives, so this traces the same
    jitted function around one of its own."""
    inner = getattr(jitted, "jitted_fn", jitted)
    if not hasattr(inner, "_jit_info"):
        return jitted.trace(*args, **kwargs)
    function = inner._fun

    @functools.wraps(function, updated=())
    def own(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    disposable = pjit._cpp_pjit(own, inner._jit_info)
    if inner is jitted:
        return disposable.trace(*args, **kwargs)
    jitted.jitted_fn = disposable  # NNX knows its wrapper by identity, so a copy would not do
    try:
        return jitted.trace(*args, **kwargs)
    finally:
        jitted.jitted_fn = inner


def with_constants_outside(closed: Any) -> tuple[Any, list[Any]]:
    """A jaxpr and its constants, among them those of the jitted functions that it calls."""
    variables, constants, equations = list(closed.jaxpr.constvars), list(closed.consts), []
    for equation in closed.jaxpr.eqns:
        is_call = equation.primitive is pjit.jit_p
        inner, values = with_constants_outside(equation.params["jaxpr"]) if is_call else (None, [])
        if inner is not None and values:
            added, own = [core.Var(old.aval) for old in inner.constvars], equation.params
            params = {
                **own,
                "jaxpr": partial_eval.close_jaxpr(partial_eval.convert_constvars_jaxpr(inner)),
                "in_shardings": (sharding_impls.UNSPECIFIED,) * len(added) + own["in_shardings"],
                "in_layouts": (None,) * len(added) + own["in_layouts"],
                "donated_invars": (False,) * len(added) + own["donated_invars"],
            }
            equation = equation.replace(invars=[*added, *equation.invars], params=params)
            variables += added
            constants += values
        equations.append(equation)
    if len(constants) == len(closed.consts):
        return closed.jaxpr, constants
    return closed.jaxpr.replace(constvars=variables, eqns=equations), constants


def options_after_one_more_argument(traced: Any) -> dict[str, Any]:
    """Those of `jax.jit` for a Traced, if its static arguments go and another comes first."""
    args, kwargs = traced.args_info

    def is_donated(tree: Any) -> bool:
        return any(info.donated for info in jax.tree.leaves(tree))

    def stated(shardings: Any) -> list[Any]:
        return [None if isinstance(s, sharding_impls.UnspecifiedValue) else s for s in shardings]

    options = {
        "donate_argnums": tuple(at for at, tree in enumerate(args, 1) if is_donated(tree)),
        "donate_argnames": tuple(name for name, tree in kwargs.items() if is_donated(tree)),
        "compiler_options": dict(traced._params["compiler_options_kvs"]) or None,
    }
    inputs, outputs = (stated(traced._params[f"{way}_shardings"]) for way in ("in", "out"))
    if any(inputs):
        options["in_shardings"] = (None, *jax.tree.structure(args).unflatten(inputs))
    if any(outputs):
        options["out_shardings"] = jax.tree.structure(traced.out_info).unflatten(outputs)
    return options


def input_behind(value: Any) -> object | None:
    """What stands for the array or the traced argument that a value is; None if it was computed."""
    while hasattr(value, "primal"):
        value = value.primal
    if not isinstance(value, core.Tracer):
        return value  # type: ignore[no-any-return]
    frame, variable = getattr(value._trace, "frame", None), getattr(value, "val", None)
    is_outermost = getattr(value._trace, "parent_trace", None) in (None, core.eval_trace)
    return variable if frame and is_outermost and any(variable is v for v in frame.invars) else None


def renamed_scope(name: str) -> Any:
    """A context in which the innermost named scope has this name."""
    return source_info_util.set_name_stack(source_info_util.current_name_stack()[:-1].extend(name))


def equinox_jit(function: Any) -> tuple[Any, bool, bool] | None:
    """Of an `eqx.filter_jit`: its function, and whether it donates the first and the others."""
    if type(function).__name__ != "_JitWrapper" or not is_equinox(function):
        return None
    return function.__wrapped__, function.donate_first, function.donate_rest


def is_equinox(value: object) -> bool:
    equinox = sys.modules.get("equinox")
    return equinox is not None and isinstance(value, equinox.Module)


def unwrapped(stage: Any) -> Any:
    """JAX's own Lowered or Compiled."""
    return getattr(stage, "compiled", None) or getattr(stage, "lowered", None) or stage


def nnx() -> Any:
    """flax.nnx if the user has imported it, or else None."""
    return sys.modules.get("flax.nnx")


def is_nnx_node(value: object) -> bool:
    module = nnx()
    if module is None:
        return False
    return isinstance(value, (getattr(module, "Pytree", None) or module.Object, module.Variable))


def nnx_cached_partial(function: Any) -> functools.partial[Any] | None:
    """What `nnx.cached_partial` made it from, which only its closure tells."""
    if getattr(getattr(function, "__code__", None), "co_name", None) != "cache_args_wrapper":
        return None
    bound = inspect.getclosurevars(function).nonlocals
    return functools.partial(bound["f"], *bound["cached_args"])


def is_linen_module(value: object) -> bool:
    linen = sys.modules.get("flax.linen")
    return linen is not None and isinstance(value, linen.Module)


def _proto_field(number: int, content: bytes) -> bytes:
    header, size = bytearray([number << 3 | 2]), len(content)
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size]) + content


def _hlo_proto_of(compiled: Any) -> bytes:
    """An HloProto, whose two parts JAX hands out apart."""
    module = compiled.runtime_executable().hlo_modules()[0].as_serialized_hlo_module_proto()
    buffers = getattr(compiled.memory_analysis(), "serialized_buffer_assignment_proto", None)
    return _proto_field(1, module) + _proto_field(3, buffers) if buffers else bytes(module)


def hlo_of(stage: Any) -> bytes:
    """The HLO module of a Lowered or a Compiled: its proto, or failing that its text."""
    stage = unwrapped(stage)
    is_lowered = isinstance(stage, jax.stages.Lowered)
    try:
        if is_lowered:
            return bytes(stage.compiler_ir("hlo").as_serialized_hlo_module_proto())
        return _hlo_proto_of(stage)
    except (AttributeError, NotImplementedError, jax.errors.JaxRuntimeError):
        text = stage.as_text("hlo", debug_info=True) if is_lowered else stage.as_text()
        return str(text).encode()


def compiled_memory(compiled: Any) -> dict[str, int]:
    """The compiler's buffer sizes, in bytes; empty if the backend gives none."""
    analysis = unwrapped(compiled).memory_analysis()
    parts = ("argument", "output", "temp", "alias", "generated_code")
    sizes = {part: getattr(analysis, f"{part}_size_in_bytes", None) for part in parts}
    return {f"{part}_bytes": size for part, size in sizes.items() if size is not None}


def xla_estimate(stage: Any) -> dict[str, float]:
    """XLA's own `flops`, `transcendentals` and `bytes`, without those that it marks unknown."""
    try:
        analysis = unwrapped(stage).cost_analysis() or {}
    except (NotImplementedError, jax.errors.JaxRuntimeError):
        return {}
    keys = {"flops": "flops", "transcendentals": "transcendentals", "bytes": "bytes accessed"}
    return {name: analysis[key] for name, key in keys.items() if analysis.get(key, -1) >= 0}


def devices_of(compiled: Any) -> list[Any]:
    """This process's devices that run it."""
    return list(unwrapped(compiled).runtime_executable().local_devices())


def processes_of(compiled: Any) -> list[int]:
    """Those that must all call it."""
    if jax.process_count() == 1:
        return [0]
    own = unwrapped(compiled)
    shardings = jax.tree.leaves((own.input_shardings, own.output_shardings))
    return [device.process_index for sharding in set(shardings) for device in sharding.device_set]


def publish(key: str, value: str) -> bool:
    """To the other processes of `jax.distributed`. False if one of them has used the key."""
    try:
        distributed.global_state.client.key_value_set(key, value)
    except jax.errors.JaxRuntimeError as error:
        if "ALREADY_EXISTS" not in str(error):
            raise
        return False
    return True


def published(key: str) -> str:
    """Waits for as long as another process may take to compile."""
    return str(distributed.global_state.client.blocking_key_value_get(key, 3_600_000))


def is_distributed() -> bool:
    return distributed.global_state.client is not None and jax.process_count() > 1


def device_name(device: Any = None) -> str:
    """What the option `device` calls a JAX device, by default the first."""
    device = device or jax.local_devices()[0]
    return "host" if device.platform == "cpu" else str(device.device_kind)


def current_mesh() -> Any:
    return jax.sharding.get_abstract_mesh()


def has_started() -> bool:
    """Asking for a device would start the backend, which claims most of a GPU's memory."""
    return bool(xla_bridge.backends_are_initialized())


def allocator_statistics(devices: list[Any] | None = None) -> dict[str, dict[str, int] | None]:
    """`bytes_in_use`, `peak_bytes_in_use`, `bytes_limit` and so on by device; None on a CPU."""
    return {
        f"{device.platform}:{device.id}": device.memory_stats() or None
        for device in devices or jax.local_devices()
    }


def _compile_empty(devices: tuple[Any, ...], xla_options: dict[str, Any] | None = None) -> Any:
    """Beneath `jax.jit`, out of sight of the user's mesh, caches and count of compiles."""
    module = "module @rooftrace_barrier { func.func public @main() { return } }"
    assignment = numpy.array(devices).reshape(-1, 1)
    options = compiler.get_compile_options(
        len(devices), 1, assignment, env_options_overrides=xla_options
    )
    return devices[0].client.compile_and_load(module, xla_client.DeviceList(devices), options)


def unusual_xla_options(options: dict[str, Any]) -> set[str] | None:
    """With these given, those that XLA lists as not at their default. None if it refuses one."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            _compile_empty(tuple(jax.local_devices()[:1]), options | {"xla_dump_to": folder})
        except jax.errors.JaxRuntimeError:
            return None
        lists = (path.read_text() for path in Path(folder).glob("*.debug_options"))
        return {line.replace(folder, "") for text in lists for line in text.splitlines()}


# ---- The profiler ----

_empty_program = functools.cache(_compile_empty)


def wait_for_devices() -> None:
    """JAX has no barrier. A call whose result was dropped leaves no array to wait for, but a
    device runs its programs in order, so an empty one ends after it."""
    for array in jax.live_arrays():
        with suppress(RuntimeError):  # donated meanwhile, or a failure that its owner will meet
            array.block_until_ready()
    # On a CPU, programs that span devices have a queue of their own.
    local = tuple(jax.local_devices())
    for devices in {local, *((device,) for device in local)}:
        with suppress(RuntimeError):
            results = _empty_program(devices).execute_sharded([], with_tokens=True)
            results.consume_token().block_until_ready()


def stop_trace(folder: Path, *, for_viewers: bool) -> None:
    """Most of `jax.profiler.stop_trace` goes on a JSON copy, which only a viewer reads."""
    state = getattr(profiler, "_profile_state", None)
    if for_viewers or not hasattr(getattr(state, "profile_session", None), "stop"):
        jax.profiler.stop_trace()
        return
    assert state is not None
    with state.lock:
        try:
            space = state.profile_session.stop()
        finally:
            state.reset()
    run = folder / "plugins/profile/run"
    run.mkdir(parents=True)
    (run / f"{socket.gethostname()}.xplane.pb").write_bytes(space)
