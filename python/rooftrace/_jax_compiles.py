"""Hearing JAX compile, through calls that it does not promise to keep."""

from __future__ import annotations

import functools
import hashlib
import inspect
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ._jax import PACKAGE, behind_pmap, jax

# isort: split
from jax._src import (
    cache_key,
    compilation_cache,
    compiler,
    config,
    monitoring,
    pjit,
    util,
)

_STAGES = {
    "/jax/core/compile/jaxpr_trace_duration": "trace",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower",
    "/jax/core/compile/backend_compile_duration": "compile",
}
_DISK_LOAD = "/jax/compilation_cache/cache_retrieval_time_sec"
_DISK_WRITE = "/jax/compilation_cache/cache_misses"


class CompileListener:
    """Hears JAX trace, lower and compile, on any thread. A cached call costs it nothing.

    `compiles` counts true compiles, without loads from the disk cache, and `seconds` is all the
    time in the three stages. A subclass may override the `on_` methods, which run on the thread
    that compiles.
    """

    def __init__(self) -> None:
        self.compiles = 0
        self.seconds = 0.0
        self._lock = threading.Lock()
        self._thread = threading.local()

    def _hooks(self) -> list[tuple[list[Any], Callable[..., None]]]:
        """JAX 0.8 has no public way to remove a listener."""
        return [
            (monitoring._scalar_listeners, self._began),
            (monitoring._event_duration_secs_listeners, self._ended),
            (monitoring._event_listeners, self._happened),
        ]

    def start(self) -> None:
        for listeners, hook in self._hooks():
            if hook not in listeners:
                listeners.append(hook)

    def stop(self) -> None:
        for listeners, hook in self._hooks():
            if hook in listeners:
                listeners.remove(hook)

    def on_begin(self, stage: str, function: str) -> None:
        """`stage` is "trace", "lower" or "compile"."""

    def on_end(self, stage: str, function: str, seconds: float) -> None:
        """`seconds` leaves out the stages that ran inside this one."""

    def on_disk(self, load_s: float | None) -> None:
        """The compile under way was loaded from the disk cache or, with None, written to it."""

    def _began(self, event: str, _: float, fun_name: str = "", **__: object) -> None:
        if event in _STAGES:
            vars(self._thread).setdefault("inner_s", []).append(0.0)
            self.on_begin(_STAGES[event], fun_name)

    def _ended(self, event: str, seconds: float, fun_name: str = "", **_: object) -> None:
        state = vars(self._thread)
        if event == _DISK_LOAD:
            state["loaded"] = True
            self.on_disk(seconds)
        elif event in _STAGES and state.get("inner_s"):
            own_s = max(0.0, seconds - state["inner_s"].pop())
            if state["inner_s"]:
                state["inner_s"][-1] += seconds
            with self._lock:
                self.seconds += own_s
                self.compiles += _STAGES[event] == "compile" and not state.pop("loaded", False)
            self.on_end(_STAGES[event], fun_name, own_s)

    def _happened(self, event: str, **_: object) -> None:
        if event == _DISK_WRITE:
            self.on_disk(None)


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return PACKAGE, os.path.dirname(jax.__file__) + os.sep, os.path.dirname(os.__file__) + os.sep


def call_site() -> str | None:
    """`file:line` of the innermost frame in the user's code, or failing that outside JAX."""
    frame: Any = sys._getframe(1)
    in_library = None
    ours, jax_folder, standard = _library_folders()
    while frame:
        path = frame.f_code.co_filename
        if "site-packages" in path or "dist-packages" in path:
            if not in_library and not path.startswith((ours, jax_folder)):
                in_library = f"{path}:{frame.f_lineno}"
        elif not path.startswith((ours, jax_folder, standard, "<frozen")):
            return f"{path}:{frame.f_lineno}"
        frame = frame.f_back
    return in_library


# ---- What is being compiled. An event gives only a name, and the rest is in JAX's frames. ----


class JitCall(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    static_argnums: tuple[int, ...] = ()
    static_argnames: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    definition: str | None = None
    is_eager: bool = False  # one of JAX's own functions, called outside `jit`
    is_current: bool = True  # else the leaves are only types, and the settings are unknown


def _locals_in_jax(*functions: str) -> dict[str, Any]:
    """Of the innermost of these, unless other code has been called since."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith(_library_folders()):
        if frame.f_code.co_name in functions:
            return dict(frame.f_locals)
        frame = frame.f_back
    return {}


def name_behind_pmap(function: Any) -> str | None:
    """JAX gives every pmapped function the same name. None for any other."""
    mapped = behind_pmap(function)
    return None if mapped is function else str(util.fun_name(mapped))


def _definition_behind_pmap(wrapper: Any) -> str | None:
    with suppress(AttributeError, TypeError):
        code = inspect.unwrap(behind_pmap(wrapper)).__code__
        return f"{code.co_filename}:{code.co_firstlineno}"
    return None


def _jit_call(function: Any, info: Any, args: Any, kwargs: Any) -> JitCall:
    options = {
        "donate_argnums": info.donate_argnums,
        "in_shardings": info.in_shardings_leaves,
        "out_shardings": info.out_shardings_leaves,
        "compiler_options": dict(info.compiler_options_kvs),
    }
    definition = info.fun_sourceinfo.partition(" at ")[2] or None
    if behind_pmap(function) is not function:
        definition = _definition_behind_pmap(function)
    is_eager = hasattr(function, "_apply_primitive") or str(definition).startswith(
        _library_folders()[1]
    )
    statics = info.static_argnums, info.static_argnames
    return JitCall(function, args, kwargs, *statics, options, definition, is_eager)


def call_in_progress() -> JitCall | None:
    """For a listener: the call that is being traced, lowered or compiled."""
    found = _locals_in_jax("cache_miss", "_infer_params", "jit_lower", "call_impl_cache_miss")
    if "jaxpr" in found:  # a transformation, such as grad, of a jitted function
        definition = found["jaxpr"].jaxpr.debug_info.func_src_info.partition(" at ")[2] or None
        is_eager = str(definition).startswith(_library_folders()[1])
        return JitCall(found["jaxpr"], found["args"], {}, definition=definition, is_eager=is_eager)
    if "jit_func" in found:
        found.update(fun=found["jit_func"]._fun, ji=found["jit_func"]._jit_info)
    info = found.get("jit_info") or found.get("ji")
    return _jit_call(found["fun"], info, found["args"], found["kwargs"]) if info else None


def earlier_calls(call: JitCall) -> Iterator[JitCall]:
    """The calls of the same function that JAX remembers having traced, this one among them."""
    for function, _, (info, signature, types, *_), _ in pjit._infer_params_cached.cache_keys():
        if function() is not call.function:
            continue
        leaves = iter(types)
        dynamic = [
            tree.unflatten(itertools.islice(leaves, tree.num_leaves))
            for tree in signature.dynamic_arg_treedefs
        ]
        static, kwargs = list(signature.static_args), {}
        for names, values in (
            (signature.dynamic_arg_names, dynamic),
            (signature.static_arg_names, static),
        ):
            kwargs.update({name: values.pop() for name in reversed(names)})
        count = len(dynamic) + len(static)
        positions = {at if at >= 0 else at + count for at in info.static_argnums}
        args = tuple((static if at in positions else dynamic).pop(0) for at in range(count))
        yield _jit_call(call.function, info, args, kwargs)._replace(is_current=False)


def module_in_progress() -> Any:
    """For a listener, as a lowering or a compile ends: its MLIR module, or None."""
    found = _locals_in_jax("_cached_compilation", "_cached_lowering_to_hlo")
    return found.get("computation") or getattr(found.get("lowering_result"), "module", None)


def disk_cache_facts() -> dict[str, Any]:
    """For a listener, as a compile ends: all that decides whether the disk cache serves it."""
    facts: dict[str, Any] = {
        "directory": str(config.compilation_cache_dir.value or "") or None,
        "enabled": config.enable_compilation_cache.value,
        "least_compile_s": config.persistent_cache_min_compile_time_secs.value,
        "least_entry_bytes": config.persistent_cache_min_entry_size_bytes.value,
        "process": jax.process_index(),
    }
    with suppress(AttributeError, KeyError, TypeError, OSError):
        found = _locals_in_jax("_cached_compilation")
        facts["in_use"] = bool(compilation_cache.is_cache_used(found["backend"]))
        refuses_callbacks = "host_callbacks" in compiler._cache_write.__code__.co_varnames
        facts["barred_by_callback"] = refuses_callbacks and bool(found["host_callbacks"])
        module = found["computation"]
        keep_callbacks = getattr(getattr(cache_key, "IgnoreCallbacks", None), "NO", False)
        program = cache_key._canonicalize_ir(module, keep_callbacks)
        facts["module_hash"] = hashlib.sha256(program).hexdigest()[:16]
        if facts["directory"]:
            prefix = module.operation.attributes["sym_name"].value + "-"
            facts["entries"] = sum(
                name.startswith(prefix) and name.endswith("-cache")
                for name in os.listdir(facts["directory"])
            )
    return facts
