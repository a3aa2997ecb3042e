import os
import subprocess
import sys

import numba
import numpy as np

from halfseen.compiled import lanes


def on_lanes(operation, x):
    @numba.njit
    def apply(x):
        out = np.empty_like(x)
        for at in range(0, x.size, lanes.WIDTH):
            lanes.store(out, at, operation(lanes.load(x, at)))
        return out

    return apply(np.asarray(x, dtype=float))


def test_exp_equals_numpy():
    x = np.concatenate([np.linspace(-689, 700, 8000), np.linspace(-1, 1, 8000)])
    np.testing.assert_allclose(on_lanes(lanes.exp, x), np.exp(x), rtol=1e-15)
    edges = [0, -np.inf, np.nan, -691, -1e300, -745, -1e5, 0]
    assert on_lanes(lanes.exp, edges).tolist() == [1, 0, 0, 0, 0, 0, 0, 1]


def test_log_equals_numpy():
    x = np.concatenate([np.logspace(-307, 307, 8000), np.linspace(0.5, 2, 8000)])
    np.testing.assert_allclose(on_lanes(lanes.log, x), np.log(x), rtol=1e-15)
    assert on_lanes(lanes.log, [0, 1e-320, 1, 1] * 2).tolist() == [-np.inf, -np.inf, 0, 0] * 2


def test_transpose_and_arithmetic():
    @numba.njit
    def work(x):
        def row(i):
            return lanes.load(x, 8 * i)

        out = lanes.aligned_zeros(64)
        columns = lanes.transpose((row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7)))
        for i in range(8):
            value = columns[i] * lanes.splat(6.0)
            value -= columns[i] / lanes.splat(0.5)
            lanes.store(out, 8 * i, lanes.minimum(lanes.maximum(value, lanes.splat(9)), lanes.splat(200)))
        return out, lanes.total(row(0) + row(1))

    x = np.arange(64.0).reshape(8, 8)
    out, total = work(x)
    np.testing.assert_array_equal(out.reshape(8, 8), np.clip(4 * x.T, 9, 200))
    assert total == x[:2].sum()
    assert out.ctypes.data % 64 == 0


def test_exp_and_log_hold_in_a_kernel_for_a_processor_without_fused_multiply_add():
    script = """
import numpy as np
from halfseen.compiled import jit, lanes

@jit.kernel
def apply(x, out):
    lanes.store(out, 0, lanes.exp(lanes.load(x, 0)))
    lanes.store(out, 8, lanes.log(lanes.load(out, 0)))

x, out = -np.array([0, 0.3, 1, 2.2, 10, 100, 500, 680]), np.empty(16)
apply(x, out)
np.testing.assert_allclose(out, [*np.exp(x), *x], rtol=1e-12)
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)
