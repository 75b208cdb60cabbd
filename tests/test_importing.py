import subprocess
import sys

import pytest


@pytest.mark.parametrize("before", ["pass", "gc.disable()", "gc.freeze()"])
def test_importing_leaves_the_garbage_collector_as_it_was(before):
    script = f"""
import gc, weakref, actlab
{before}
class Cycle: pass
cycle = Cycle(); cycle.itself = cycle; watched = weakref.ref(cycle)
state = lambda: (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0)
was = state()
actlab.mlp
assert state() == was
del cycle; gc.collect()
assert watched() is None
"""
    subprocess.run([sys.executable, "-c", script], check=True)
