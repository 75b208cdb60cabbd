import pytest

from ..sweeps.samples import FRESH, FRESH_Y, X, Y


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A current folder with a synthetic table, lab.csv, and some new rows."""
    monkeypatch.chdir(tmp_path)
    X.assign(**{"Yield, %": Y}).to_csv("lab.csv", index=False)
    FRESH.assign(**{"Yield, %": FRESH_Y})[:50].to_csv("new.csv", index=False)
    return tmp_path
