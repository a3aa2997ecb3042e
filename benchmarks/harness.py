"""Timing, checking and printing, for every benchmark."""

import functools
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

HALFSEEN = [sys.executable, "-m", "halfseen"]


class Unavailable(Exception):
    """A peer or a data set is not here, so the case is skipped."""


def data_folder():
    if "HALFSEEN_DATA" not in os.environ:
        raise Unavailable("HALFSEEN_DATA is not set")
    return Path(os.environ["HALFSEEN_DATA"])


def one_thread():
    """A context in which the peers' BLAS and OpenMP use one thread."""
    return threadpool_limits(1)


def timed(work, repeats=3, warm_up=True):
    """The least seconds of some calls, and the last call's result. Give slow peers `repeats=1, warm_up=False`."""
    if warm_up:
        work()
    least = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        least = min(least, time.perf_counter() - start)
    return least, result


def command(*arguments, **options):
    """Run a program, and give what it prints."""
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return done.stdout


@functools.cache
def has_r(package):
    return bool(shutil.which("Rscript")) and "TRUE" in run_r(
        f"cat(requireNamespace('{package}', quietly=TRUE))"
    )


def run_r(code):
    """Run R on one thread, and give what it prints."""
    return command(
        "Rscript", "-e", code, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    )


def memory_of(setup, work):
    """In a new process, the peak resident GiB of `work` beyond what `setup` left, and the whole peak. Linux."""
    script = f"""{setup}
def _gib(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(name)) / 2**20
open("/proc/self/clear_refs", "w").write("5")
_before = _gib("VmRSS")
{work}
print(_gib("VmHWM") - _before, _gib("VmHWM"))"""
    return tuple(map(float, command(sys.executable, "-c", script).splitlines()[-1].split()))


def agree(what, ours, theirs, rtol=1e-6, atol=0.0):
    """A ratio means nothing unless both sides gave the same answer."""
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, err_msg=f"{what} disagrees with the peer")


def ratio(work, ours, peer, theirs, target=None):
    """Print two times in seconds, and how many times faster we are."""
    times = theirs / ours
    text = (
        f"halfseen {duration(ours):>9}   {peer} {duration(theirs):>9}   {times:,.{0 if times > 20 else 2}f}×"
    )
    figure(work, text, target and f"{target:,}×", target and times >= target)


def figure(work, text, target=None, is_met=None):
    verdict = "" if target is None else f"   target {target}: {'met' if is_met else 'MISSED'}"
    print(f"  {work:<50} {text}{verdict}", flush=True)


def duration(seconds):
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= pair[1])
    return f"{seconds / (size or 1e-6):.3g} {unit}"
