"""For each finding that a CPU can show, a small loop that has the fault, and its mended form.

Each function takes `mended` and returns the loop, compiled and ready to run more than once.
"""

import functools
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np

STEPS = 10


def warmed(loop):
    def run():
        jax.block_until_ready(loop())

    run()
    return run


def repeated(step, *arguments):
    return warmed(lambda: [step(*arguments) for _ in range(STEPS)])


def random(*shape, dtype=np.float32):
    return jnp.asarray(np.random.default_rng(0).uniform(0, 2, shape).astype(dtype))


@jax.jit
def iterate(x):
    """A few milliseconds on one core, which leaves another for the host."""
    return jax.lax.fori_loop(0, 100, lambda _, x: jnp.sin(x), x).sum()


def input_bound(mended):
    def load(index):
        time.sleep(0.03)
        return np.full(8192, index, np.float32)

    def loop():
        with ThreadPoolExecutor(STEPS) as workers:
            batches = list(workers.map(load, range(STEPS))) if mended else map(load, range(STEPS))
            return [iterate(batch) for batch in batches]

    return warmed(loop)


def launch_bound(mended):
    def decay(state):
        return [0.5 * leaf + 1 for leaf in state]

    step, start = jax.jit(decay), [random(16) for _ in range(20)]

    def one_at_a_time(state):
        for _ in range(500):
            state = step(state)
        return state

    scanned = jax.jit(lambda state: jax.lax.scan(lambda s, _: (decay(s), None), state, length=500))
    return warmed(lambda: (scanned if mended else one_at_a_time)(start))


def host_sync(mended):
    x = random(8192)

    def loop():
        losses = []
        for _ in range(3 * STEPS):
            loss = iterate(x)
            losses.append(loss if mended else float(loss))
            time.sleep(0.0005)  # the host's own bookkeeping
        return losses

    return warmed(loop)


def recompilation(mended):
    lengths = itertools.count(1000)

    def loop():
        batches = [np.ones(next(lengths), np.float32) for _ in range(4)]
        padded = [np.pad(batch, (0, 2048 - len(batch))) for batch in batches]
        return [iterate(batch) for batch in [padded[0], *(padded if mended else batches)]]

    return warmed(loop)


def first_compile(mended):
    x = random(8192)

    def new_evaluation():
        def evaluate(x):
            return jnp.cos(x).max()

        return jax.jit(evaluate)

    known = new_evaluation()
    return warmed(
        lambda: [iterate(x).block_until_ready(), (known if mended else new_evaluation())(x)]
    )


def host_callback(mended):
    @jax.jit
    def step(x):
        loss = iterate(x)
        if not mended:
            jax.debug.callback(lambda _: time.sleep(0.005), loss)
        return loss

    return repeated(step, random(8192))


def recompute(mended):
    def loss(x, w):
        def layer(x, _):
            return jnp.tanh(x @ w), None

        return jax.lax.scan(layer if mended else jax.checkpoint(layer), x, length=4)[0].sum()

    return repeated(jax.jit(jax.grad(loss)), random(128, 1024), random(1024, 1024) / 1024)


def layout_copies(mended):
    formula, shape = ("bik,bkj->bij", (256, 64, 64)) if mended else ("ikb,kjb->ijb", (64, 64, 256))
    step = jax.jit(lambda a, b: jnp.einsum(formula, a, b))
    return repeated(step, random(*shape), random(*shape))


def low_precision_available(mended):
    with jax.enable_x64():
        x = random(640, 640, dtype=np.float32 if mended else np.float64)
        return repeated(jax.jit(jnp.dot).lower(x, x).compile(), x, x)


def below_roof(mended):
    x = random(256, 256, dtype=np.float32 if mended else np.int16)
    return repeated(jax.jit(jnp.dot), x, x)


def donation_available(mended):
    @functools.partial(jax.jit, donate_argnames="cache" if mended else ())
    def write(cache, index):
        return cache.at[index].set(1.0)

    # Up to 32 MiB, glibc reuses a freed block only at times, and a copy's time varies tenfold.
    caches = [random(3072, 3072)]

    def loop():
        for index in range(STEPS):
            caches.append(write(caches.pop(), index))
        return caches

    return warmed(loop)


PROGRAMS = [
    input_bound,
    launch_bound,
    host_sync,
    recompilation,
    first_compile,
    host_callback,
    recompute,
    layout_copies,
    low_precision_available,
    below_roof,
    donation_available,
]
