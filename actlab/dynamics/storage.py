"""A dynamic model as the content of a model file."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from actlab.dynamics.clock import Clock
from actlab.dynamics.findings import TITLES, Findings
from actlab.dynamics.model import DynamicModel
from actlab.dynamics.segments import Lags, Record, Span, cut
from actlab.dynamics.signals import Channels, Signals
from actlab.dynamics.system import System
from actlab.dynamics.timeline import Member
from actlab.dynamics.verdict import Verdict
from actlab.engine.compilation import precision
from actlab.models.file import known


def describe(model: DynamicModel) -> dict[str, Any]:
    """Return what `restore` takes."""
    signals, findings = model.signals, model.findings
    clock = signals.clock and signals.clock._asdict()
    return {
        "kind": model.kind,
        "signals": vars(signals) | {"u": vars(signals.u), "y": vars(signals.y), "clock": clock},
        "members": [{"system": vars(each), "lags": lags._asdict()} for each, lags in model.members],
        "findings": findings._asdict() | {"verdict": vars(findings.verdict)},
        "baseline": model.baseline and describe(model.baseline),
        "hidden_ranges": model.hidden_ranges,
    }


def restore(content: Mapping[str, Any]) -> DynamicModel:
    """Rebuild a model, and raise TypeError if its arrays do not fit together."""
    known(content["kind"], TITLES)
    signals, findings = content["signals"], content["findings"]
    parts = {name: Channels(**signals[name]) for name in ("u", "y")}
    clock = signals.get("clock") and Clock(**signals["clock"])
    model = DynamicModel(
        content["kind"],
        Signals(**signals | parts | {"clock": clock}),
        tuple(
            Member(System(**each["system"]), Lags(**each["lags"])) for each in content["members"]
        ),
        Findings(**findings | {"verdict": Verdict(**findings["verdict"])}),
        content["baseline"] and restore(content["baseline"]),
        content["hidden_ranges"],
    )
    if not model.members:
        raise TypeError("it has no members")
    record = Record(np.zeros((1, len(model.inputs))), np.zeros((1, len(model.outputs))))
    for system, lags in model.members:
        if (len(system.a), *system.b.shape[:2]) != (lags.outputs, lags.inputs, len(lags.delay)):
            raise TypeError("its arrays do not match its lags")
        with precision(True):
            jax.eval_shape(System.__call__, system, cut([record], [Span(0, 0, 1)], lags, 0))
    return model
