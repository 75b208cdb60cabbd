"""Do sine units suit periodic data better than sigmoids?

The synthetic signal is sin t + ½·sin(2t + 1), sampled 150 times over three periods with noise of
0.1. Each kind of unit gets its best steepness by cross-validation. Errors are against the signal.
"""

import numpy as np
import pandas as pd

import actlab
from actlab.display.style import LINE_STYLES, PALETTE
from experiments.studies.common import Finding, draw, panels, typical

END = 6 * np.pi
SPANS = {
    "within the data": np.linspace(0, END, 200),
    "next period": np.linspace(END, 8 * np.pi, 200),
}


def signal(t: np.ndarray) -> np.ndarray:
    return np.sin(t) + 0.5 * np.sin(2 * t + 1)


def run(seeds: int) -> Finding:
    figure, (curves, errors) = panels(2)
    everywhere, rows = np.concatenate(list(SPANS.values())), []
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        t = random.uniform(0, END, 150)
        y = signal(t) + 0.1 * random.normal(size=len(t))
        for at, units in enumerate(["sigmoid", "sine"]):
            grid = {"hidden": 16, "activation": units, "steepness": [2, 4, 8, 16]}
            model = actlab.sweep(t, y, **grid, weight_decay=0.01, seeds=1, cv=3, seed=seed).model
            for span, times in SPANS.items():
                rows.append((seed, units, span, model.evaluate(times, signal(times)).rmse))
            if seed == 0:
                style = {"color": PALETTE[at], "linestyle": LINE_STYLES[at], "label": units}
                curves.plot(everywhere, model.predict(everywhere), **style)
    table = pd.DataFrame(rows, columns=["seed", "units", "span", "RMSE"])
    curves.plot(everywhere, signal(everywhere), color="0.8", linewidth=5, zorder=0)
    curves.axvline(END, color="0.4", linewidth=0.8)
    curves.set(xlabel="t (the data end at the line)", ylabel="signal", ylim=(-2.2, 2.2))
    draw(errors, table, "span", "RMSE", by="units")

    rmse = table.pivot_table("RMSE", "seed", ["span", "units"])
    within, beyond = (typical(rmse[span, "sine"] / rmse[span, "sigmoid"]) for span in SPANS)
    ahead, flat = typical(rmse["next period", "sine"]), signal(SPANS["next period"]).std()
    against_flat = ahead.says("better than", "not clearly better than", "worse than", than=flat)
    words = "beat", "tie with", "lose to"
    conclusion = (
        f"Within the data, sine units {within.says(*words)} sigmoids, with {within} times the "
        f"error. Over the next period they {beyond.says(*words)} them, with {beyond} times. There "
        f"their RMSE is {ahead}, which is {against_flat} a flat line's {flat:.2f}."
    )
    return Finding(figure, conclusion, table)
