"""Time whole processes."""

import compileall
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import actlab


class Timed(NamedTuple):
    """A finished process. `output` is None if it was stopped at its time limit."""

    seconds: float
    processor: float
    gigabytes: float
    output: str | None


@contextmanager
def empty_cache() -> Iterator[dict[str, str]]:
    """Give the environment that turns actlab's cache on, in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield {"ACTLAB_CACHE": "1", "ACTLAB_CACHE_DIR": folder}


@cache
def _compile_source() -> None:
    """Give a checkout of actlab the bytecode that pip gives to every installed package."""
    compileall.compile_dir(Path(actlab.__file__).parent, quiet=2)


def timed(command: Sequence[object], limit: float | None = None, **environment: str) -> Timed:
    """Run a command on the processor, with no compilation cache and BLAS's own kernels."""
    _compile_source()
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR")
    }
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            env=inherited | {"ACTLAB_CACHE": "0", "JAX_PLATFORMS": "cpu"} | environment,
            start_new_session=True,
        )
        timer = threading.Timer(limit or 1e6, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        was_stopped = limit is not None and seconds >= limit
        if process.returncode and not was_stopped:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        text = None if was_stopped else output.read()
        return Timed(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6, text)
