"""Watching JAX compile. This module notes what it sees, and the library works out the causes."""

from __future__ import annotations

import itertools
import re
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from . import _jax, _jax_compiles, _native
from ._callable import name_of, require_count
from ._report import Report
from ._signature import facets_of

Record = dict[str, Any]


class _Recorder(_jax_compiles.CompileListener):
    """Joins the trace, the lowering and the compile of a program, which JAX announces apart."""

    def __init__(self) -> None:
        super().__init__()
        self.records: list[Record] = []
        self._threads = threading.local()
        self._traced: dict[tuple[int, str], Record] = {}
        self._lowered: dict[int, Record] = {}
        self._identities: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._serial = itertools.count()

    @property
    def _open(self) -> list[Record]:
        """The stages under way on this thread."""
        return vars(self._threads).setdefault("open", [])  # type: ignore[no-any-return]

    def on_begin(self, stage: str, function: str) -> None:
        self._open.append({"inner_s": 0.0})

    def on_disk(self, load_s: float | None) -> None:
        if self._open:
            self._open[-1].update({"written": True} if load_s is None else {"disk_load_s": load_s})

    def on_end(self, stage: str, function: str, seconds: float) -> None:
        record = self._open.pop()
        seconds += record.pop("inner_s")
        if stage == "trace" and self._open:
            self._open[-1]["inner_s"] += seconds
            return
        name = re.sub(r"^(?:jit|pmap)\((.*)\)$", r"\1", function)
        key, module = (threading.get_ident(), name), _jax_compiles.module_in_progress()
        if stage == "trace":
            self._traced[key] = {"trace_s": seconds, **self._call()}
        elif stage == "lower":
            earlier = self._traced.pop(key, {})
            self._lowered[id(module)] = {**earlier, "lower_s": seconds, **self._call()}
        else:
            earlier = self._lowered.pop(id(module), {}) or self._traced.pop(key, {})
            record.update(function=name, source=_jax_compiles.call_site(), backend_s=seconds)
            record.update(earlier)
            self.records.append({**record, **self._call(), **_jax_compiles.disk_cache_facts()})

    def _call(self) -> Record:
        """The function and its arguments. Looking at them must never fail the user's call."""
        found: Record = {}
        with suppress(Exception):
            call = _jax_compiles.call_in_progress()
            if call is None:
                return found
            is_new = call.function not in self._identities
            found["identity"] = self._identities.setdefault(call.function, next(self._serial))
            found["definition"], found["eager"] = call.definition, call.is_eager
            if mapped := _jax_compiles.name_behind_pmap(call.function):
                found["function"] = mapped
            found["signature"] = facets_of(call)
            if is_new and not call.is_eager:
                found["earlier"] = [
                    facets_of(earlier) for earlier in _jax_compiles.earlier_calls(call)
                ]
        return found


class CompileWatch:
    """What `rt.watch_compiles` gives. `report` holds what it has seen so far."""

    def __init__(self, max_compiles: int | None, only: set[str] | None) -> None:
        self._max_compiles, self._only = max_compiles, only
        self._recorder = _Recorder()

    def __enter__(self) -> CompileWatch:
        self._recorder.start()
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        __tracebackhide__ = True
        self._recorder.stop()
        if exception_type is not None or self._max_compiles is None:
            return
        report = self.report
        if (count := report.summary["compiles"]) > self._max_compiles:
            raise AssertionError(
                f"JAX compiled {count} time{'s' * (count > 1)}, and max_compiles is "
                f"{self._max_compiles}.\n\n{report}"
            )

    @property
    def report(self) -> Report:
        records = [
            record
            for record in list(self._recorder.records)
            if self._only is None or record["function"] in self._only
        ]
        facts = _native.observed(jax_version=_jax.jax.__version__, compiles=records)
        return _native.run("compiles", observed=facts)


def watch_compiles(
    *,
    max_compiles: int | None = None,
    only: str | Callable[..., Any] | Iterable[str | Callable[..., Any]] | None = None,
) -> CompileWatch:
    """Records every compile in a block, on any thread, with its call site, times and cause.

    More than `max_compiles` true compiles raise an AssertionError as the block ends. An op run
    outside `jit`, such as `jnp.ones(3)`, compiles too: `only` names the functions that count.

    >>> with rt.watch_compiles() as w:
    ...     train()
    >>> print(w.report)

    >>> with rt.watch_compiles(max_compiles=1, only=step):
    ...     for batch in batches:
    ...         step(params, batch)
    """
    require_count("max_compiles", max_compiles, 0)
    if only is None:
        return CompileWatch(max_compiles, None)
    chosen = [only] if isinstance(only, str) or callable(only) else only
    return CompileWatch(max_compiles, {f if isinstance(f, str) else name_of(f) for f in chosen})
