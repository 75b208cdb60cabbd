"""Run a config again and again, ending each attempt badly, and print what happened as JSON.

Each attempt is a fork of this process, which has imported everything but not started JAX. Kills
are timed by the attempt's processor time, so they fall alike on a quiet and a busy machine.
"""

import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pyarrow.parquet  # noqa: F401
import scipy.linalg  # noqa: F401

import actlab.display.pictures
import actlab.experiment.running
import actlab.reports.sweep  # noqa: F401
from actlab.cli import main

KILLS = 20
AIMED = 5


def log_size(folder):
    with suppress(FileNotFoundError):
        return Path(folder, "fits.db-wal").stat().st_size
    return 0


def attempt(folder, kill_after=None, from_first_fit=False, largest_file=None):
    """Return the exit code, and the processor's seconds."""
    start, size = None if from_first_fit else 0.0, log_size(folder)
    if (pid := os.fork()) == 0:
        if largest_file:
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        sys.argv = ["actlab", "run", "lab.toml", "--out", folder]
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        try:
            main()
        except SystemExit as ended:
            sys.stderr.flush()
            os._exit(ended.code or 0)
        finally:
            os._exit(99)
    child = psutil.Process(pid)
    while not (ended := os.wait4(pid, os.WNOHANG))[0]:
        with suppress(psutil.NoSuchProcess):
            now = sum(child.cpu_times()[:2])
            if start is None and log_size(folder) > size:
                start = now
            if None not in (start, kill_after) and now - start >= kill_after:
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    return os.waitstatus_to_exitcode(ended[1]), ended[2].ru_utime + ended[2].ru_stime


def stored(folder):
    """Count the fits in a copy of the store, since opening it would repair it."""
    with tempfile.TemporaryDirectory() as copy:
        for path in Path(folder).glob("fits.db*"):
            shutil.copy(path, copy)
        with closing(sqlite3.connect(Path(copy, "fits.db"))) as database:
            tables = database.execute("SELECT name FROM sqlite_master").fetchall()
            return database.execute("SELECT count(*) FROM results").fetchone()[0] if tables else 0


def kill_and_resume(seconds):
    """Return, for each folder, how many fits it held after each kill and at the end."""
    rng, counts, kills = random.Random(0), {}, 0
    while kills < KILLS:
        folder = f"killed {len(counts)}"
        counts[folder], code = [], None
        while code != 0:
            # A folder's first kills are aimed at the storing of fits, and the rest fall anywhere.
            is_aimed = len(counts[folder]) < AIMED
            moment = rng.uniform(0, 0.1 if is_aimed else seconds)
            is_spared = kills == KILLS or len(counts[folder]) == 2 * AIMED
            code, _ = attempt(folder, None if is_spared else moment, from_first_fit=is_aimed)
            assert code in (0, -signal.SIGKILL), code
            kills += code != 0
            counts[folder].append(stored(folder))
    return counts


if __name__ == "__main__":
    assert attempt("unbroken")[0] == 0  # and the compilation cache is now warm
    full = [attempt("full", largest_file=100_000)[0], stored("full")]
    code, seconds = attempt("full")
    print(json.dumps({"full": [*full, code], "killed": kill_and_resume(seconds)}))
