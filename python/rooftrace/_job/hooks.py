"""Hearing a job's steps, through parts of JAX that it does not promise to keep.

No jitted function is wrapped or replaced. A cached call is heard through the hook that JAX's
dispatcher has for `jax_debug_nans`, and any other in the Python that it falls back on.
"""

from __future__ import annotations

import functools
import math
import os
import re
import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from jax._src import api, core, pjit, profiler, stages, traceback_util, util

from .._jax import PACKAGE, behind_pmap, jax
from .plain_function import PlainFunction
from .series import NEVER, Director, Series

traceback_util.register_exclusion(os.path.dirname(__file__))

_JAX_AND_OURS = os.path.dirname(jax.__file__) + os.sep, PACKAGE
_CALLS_TO_LOOK_AT = 100

PostHook = Callable[[Any, Any, Any, Any], None]


def _equations(jaxpr: Any) -> int:
    return len(jaxpr.eqns) + sum(map(_equations, core.subjaxprs(jaxpr)))


class _SharedPostHook:
    """Stands in for JAX's setting, so that `jax_debug_nans` and our hook leave each other be."""

    def __init__(self, setting: Any, ours: PostHook) -> None:
        self._setting, self._ours = setting, ours
        self._theirs = setting.get_global()
        self.set_global(self._theirs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._setting, name)

    def _with_ours(self, theirs: PostHook | None) -> PostHook:
        def both(*call: Any) -> None:
            assert theirs is not None
            theirs(*call)
            self._ours(*call)

        return both if theirs else self._ours

    def set_global(self, theirs: PostHook | None) -> None:
        self._theirs = theirs
        self._setting.set_global(self._with_ours(theirs))

    def set_local(self, theirs: PostHook | None) -> None:
        self._setting.set_local(self._with_ours(theirs))

    def withdraw(self) -> None:
        self._setting.set_global(self._theirs)


class _Patches(ExitStack):
    """Attributes that are replaced until it is closed."""

    def replace(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)


class AnnotationHooks(_Patches):
    """Counts each outermost `StepTraceAnnotation`. Numbers in its name do not tell it apart."""

    def __init__(self, director: Director) -> None:
        super().__init__()
        annotation = jax.profiler.StepTraceAnnotation
        begin, end = annotation.__mro__[1].__init__, annotation.__exit__
        counts_calls = director.function is not None
        outermost = name_now = None
        series = Series("", is_annotation=True)

        def init(self: Any, name: str, **details: Any) -> None:
            nonlocal outermost, name_now, series
            if outermost is None:
                outermost = self
                if name != name_now:
                    name_now = name
                    series = director.series(re.sub(r"\d+", "#", str(name)), is_annotation=True)
                if series.count >= series.due:
                    director.starts(series)
            if counts_calls and director.is_recording_steps():
                begin(self, name)  # a trace has one kind of step
            else:
                begin(self, name, _r=1, **details)

        def leave(self: Any, kind: Any, error: Any, traceback: Any) -> None:
            nonlocal outermost
            end(self, kind, error, traceback)
            if outermost is self:
                outermost = None
                series.count += 1
                if series.count >= series.due:
                    director.ended(series)

        self.replace(annotation, "__init__", init)
        self.replace(annotation, "__exit__", leave)


def _name_of_module(name: str) -> str:
    return re.sub(r"^jit[_(]|\)$", "", name)


def _behind(function: Any) -> Any:
    """The user's function, inside a partial or what `pmap` jits."""
    function = behind_pmap(function)
    while isinstance(function, functools.partial):
        function = function.func
    return function


class CallHooks(_Patches):
    """Counts the calls of the user's jitted functions, and of the plain one that is asked for."""

    def __init__(self, director: Director) -> None:
        super().__init__()
        self._director = director
        self._cached = self.enter_context(_Patches())
        self._plain: PlainFunction | None = None
        if director.function:
            self._plain = PlainFunction(director, when_found=self._cached.close)
            self.callback(self._plain.restore)
        self._hear_cached_calls()
        if hasattr(pjit, "_run_python_pjit"):
            self._hear(pjit, "_run_python_pjit", lambda args: self._of_function(args[2]))
        else:
            self._hear(pjit, "_python_pjit_helper", lambda args: self._of_function(args[0]))
        self._hear(stages.Compiled, "call", lambda args: self._of_executable(args[0].executable))

    def _hear_cached_calls(self) -> None:
        """This runs at every step, so each jitted function carries its series with it."""
        unmet, ignored = Series("", False, due=0), Series("", False)
        met: weakref.WeakSet[Any] = weakref.WeakSet()

        def after_call(jitted: Any, args: Any, kwargs: Any, output: Any) -> None:
            series = jitted._rooftrace_series
            series.count = count = series.count + 1
            if count >= series.due:
                if series is unmet:
                    meet(jitted)
                else:
                    self._director.ended(series)

        def meet(jitted: Any) -> None:
            series = self._safely(self._of_jitted, jitted) or ignored
            # A plain function may yet be found around one of its next calls.
            looks_on = self._plain and self._plain.is_sought and series.count < _CALLS_TO_LOOK_AT
            if not looks_on and unmet.due != NEVER:
                jitted._rooftrace_series = series
                met.add(jitted)
            self._count(series)

        def forget() -> None:
            for jitted in list(met):
                del jitted._rooftrace_series

        # It stays, since another thread may be about to call the hook as that is withdrawn.
        type(jax.jit(abs))._rooftrace_series = unmet
        self._cached.callback(forget)
        shared = _SharedPostHook(api._post_hook_state, after_call)
        self._cached.replace(api, "_post_hook_state", shared)
        self._cached.callback(shared.withdraw)
        self._cached.callback(setattr, unmet, "due", NEVER)

    def _hear(self, owner: Any, name: str, series_of: Callable[[Any], Series | None]) -> None:
        """Of a function through which JAX makes the calls that it has not cached."""
        dispatch, director = getattr(owner, name), self._director

        def heard(*args: Any, **kwargs: Any) -> Any:
            if not core.trace_state_clean():
                return dispatch(*args, **kwargs)
            was_recording = director.is_recording_steps()
            series = self._safely(series_of, args)
            if series is None:
                return dispatch(*args, **kwargs)
            if series.count >= series.due:
                director.starts(series)
            with ExitStack() as event:
                if director.is_recording_steps() and not was_recording:
                    # The dispatcher's own began before the trace did, and so is not in it.
                    event.enter_context(
                        jax.profiler.TraceAnnotation(f"PjitFunction({series.name})")
                    )
                result = dispatch(*args, **kwargs)
            series.size = series.size or self._safely(lambda: _equations(result[4].jaxpr)) or 1
            self._count(series)
            return result

        self.replace(owner, name, staticmethod(heard) if isinstance(owner, type) else heard)

    def _count(self, series: Series) -> None:
        series.count += 1
        if series.count >= series.due:
            self._director.ended(series)

    def _safely(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return function(*args)
        except Exception as error:
            self._director.give_up(error)
            return None

    def _named(self, name: str, size: float) -> Series | None:
        if self._plain and not self._plain.leaves_to_jit(name):
            return None
        return self._director.series(name, is_annotation=False, size=size)

    def _of_function(self, function: Any) -> Series | None:
        """None for an op outside `jit`."""
        function = _behind(function)
        name, module = util.fun_name(function), str(getattr(function, "__module__", ""))
        is_jax_own = hasattr(function, "_apply_primitive") or module.startswith("jax.")
        if not is_jax_own or name == self._director.function:
            return self._named(name, size=0)
        if self._plain:
            self._plain.look_on_stack()
        return None

    def _of_executable(self, executable: Any) -> Series | None:
        """What somebody compiled ahead of time is taken to be large."""
        return self._named(_name_of_module(executable.unsafe_call.name), math.inf)

    def _of_jitted(self, jitted: Any) -> Series | None:
        if hasattr(jitted, "_fun"):
            return self._of_function(jitted._fun)
        state = jitted.__getstate__()
        if state.get("fun") is not None:  # JAX's own, for a call under `grad` or the like
            return None
        return self._named(_name_of_module(state["function_name"]), math.inf)


class ProfilerHook(_Patches):
    """There is one profiler, and the job's own use of it comes first."""

    def __init__(self, make_way: Callable[[], None]) -> None:
        super().__init__()
        places = [(profiler, "start_trace"), (jax.profiler, "start_trace")]
        if hasattr(profiler, "ProfileSession"):  # later releases start every trace through it
            places = [(profiler.ProfileSession, "start")]
        start = getattr(*places[0])

        @functools.wraps(start)
        def start_theirs(*args: Any, **kwargs: Any) -> Any:
            make_way()
            return start(*args, **kwargs)

        for owner, name in places:
            self.replace(owner, name, start_theirs)


def after_return(callback: Callable[[], None]) -> None:
    """Calls it as soon as JAX has returned to its caller, as `breakpoint()` would stop there.

    The hooks run inside the dispatcher's own event. A trace that ended there would lack that event,
    by which the call's work is matched to its step.
    """
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_JAX_AND_OURS):
        frame = frame.f_back
    theirs = sys.gettrace(), frame.f_trace, frame.f_trace_opcodes

    def once(*_: object) -> Any:
        frame.f_trace, frame.f_trace_opcodes = theirs[1:]
        sys.settrace(theirs[0])
        callback()
        return theirs[1]

    frame.f_trace, frame.f_trace_opcodes = once, True
    sys.settrace(lambda *_: None)


def is_profiler_in_use() -> bool:
    state = vars(profiler._profile_state)
    return any(state.get(name) is not None for name in ("session", "profile_session"))


def start_session() -> Any:
    """JAX has no note of it, so a stray `stop_trace` of the job's cannot end it. Its method `stop`
    gives the trace."""
    jax.devices()  # a TPU is traced only if its backend has started
    if hasattr(profiler, "set_metadata"):
        profiler.set_metadata("jax_version", jax.__version__)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    return profiler._profiler.ProfilerSession(options)


def start_step(name: str, number: int) -> Any:
    """An annotation that the hooks do not hear."""
    return jax.profiler.TraceAnnotation(name, _r=1, step_num=number)
