"""A nonlinear PCA as a plan, whose outputs are the scores, the reconstruction and the SPE."""

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from actlab.data import Target
from actlab.export.expressions import Reduced, constant
from actlab.export.lowering import MemberWriter
from actlab.export.plan import Column, ExportPlan, finished_steps, reading_step, with_notation
from actlab.export.script import Script
from actlab.phrases import written

if TYPE_CHECKING:
    from actlab.chemometrics.nlpca.model import NLPCA

_LEVEL = 0.99
_PROBES = 50


def plan_nlpca(model: "NLPCA") -> ExportPlan:
    """Rewrite the model for complete rows. Filling a gap is a search, which no formula holds."""
    schema, used = model.schema, model.scaling.used
    given, names = schema.given or schema.names, list(compress(schema.names, used))
    mean, deviation = model.scaling.mean[used], model.scaling.deviation[used]
    positions = [given.index(name) for name in names]
    columns = tuple(
        Column(name, position, None, np.nan, np.nan, typical, np.nan)
        for name, position, typical in zip(names, positions, mean.tolist(), strict=True)
    )

    columns = with_notation(columns, schema)
    reading = reading_step(given, columns)

    script, x = Script(), reading.variable
    script.section = "Scaling"
    scale = constant(deviation, "deviation")
    residual, scores = script.let("scaled", "z", (x - constant(mean, "mean")) / scale), []
    for number, block in enumerate(model.manifold.blocks, start=1):
        script.prefix, script.section = f"network{number}_", f"Network {number}"
        scores.append(script.let("scores", "s", MemberWriter(script).run(block.mapping, residual)))
        modelled = MemberWriter(script).run(block.demapping, scores[-1])
        residual = script.let("residual", "r", residual - modelled)
    script.prefix, script.section = "", "Scores, reconstruction and squared prediction error"
    spe = Reduced("sum_of_squares", residual)
    outputs = script.let("results", "y", *scores, x - residual * scale, spe)

    labels = [f"score_{number + 1}" for number in range(model.factors)]
    labels += [*(f"reconstructed_{name}" for name in names), "spe"]
    probes = np.zeros((min(model.manifold.landmarks.shape[1], _PROBES), len(given)))
    probes[:, positions] = model.inverse_transform(model.manifold.landmarks.T[:_PROBES])[:, used]
    return ExportPlan(
        description=f"{model.describe()} It needs every input, and {100 * _LEVEL:g} % of normal "
        f"rows have an spe of at most {written(model.limit(_LEVEL), 6)}",
        given=given,
        columns=columns,
        target=Target("regression", tuple(labels), None, is_vector=False),
        reading=reading,
        steps=finished_steps(script, outputs, "outputs", "y"),
        named=schema.named,
        probes=probes,
        half_widths=None,
        heading="{}",
        missing_words=schema.missing_words,
    )
