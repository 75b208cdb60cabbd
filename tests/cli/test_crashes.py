import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from .commands import CONFIG

FITS = 8 * 3 * 4 * 4


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.stem != "fits"}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks, and XDG_CACHE_HOME places the cache")
@pytest.mark.usefixtures("one_run_at_a_time")
def test_twenty_kills_and_a_full_disk_lose_nothing_and_change_nothing(folder):
    wide = 'hidden = "1:8"\nsteepness = [0.5, 1, 2]'
    config = CONFIG.replace("hidden = [2, 3]", wide).replace("seeds = 1", "seeds = 4")
    Path("lab.toml").write_text(config)
    ended = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("crashes.py")],
        capture_output=True,
        text=True,
        env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "ACTLAB_CACHE": "1"},
    )
    assert ended.returncode == 0, ended.stderr
    log = json.loads(ended.stdout)

    first_code, kept, second_code = log["full"]
    assert (first_code, second_code) == (1, 0)
    assert 0 < kept < FITS
    assert "finished fits are kept" in ended.stderr

    for counts in log["killed"].values():
        assert counts == sorted(counts)
    assert any(0 < count < FITS for counts in log["killed"].values() for count in counts)
    for name in ("full", *log["killed"]):
        assert results(name) == results("unbroken")
