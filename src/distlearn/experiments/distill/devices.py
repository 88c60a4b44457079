"""Figures II.2 and II.5: the methods, as more devices join.

The table is that of ``sweep``. Unless the labels are skewed, Silo training runs only in
the largest network: `every_size` gives it rows for the smaller ones.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from distlearn import plotting
from distlearn.experiments.distill import sweep
from distlearn.experiments.distill.plots import (
    curves,
    final,
    name_curves,
    plot_curve,
    reach,
    repeats,
)
from distlearn.experiments.distill.settings import DistillSettings

load, plan = sweep.load, sweep.plan
SCALES = {
    "book": DistillSettings(
        seeds=(1, 2, 3),
        size=10,
        models=("mlp",),
        n_devices=(2, 4, 8),
        n_samples=100,
        n_reference=(800,),
        gossip_rate=(0.5,),
        silo_rate=(0.5,),
        epochs=300,
        drops=(240, 285),
        decay_from=285,
        evaluate_every=75,
    ),
    "paper": DistillSettings(n_devices=(2, 4, 8, 16)),
}


def every_size(table: pd.DataFrame) -> pd.DataFrame:
    """The table, with the first K Silo devices as the Silo network of each size K."""
    alone = table["method"] == "silo"
    if table.loc[alone, "n_devices"].nunique() > 1:  # skewed, so each size has its own
        return table.copy()
    silos = [
        table[alone & (table["device"] < K)].assign(n_devices=K)
        for K in table["n_devices"].unique()
    ]
    return pd.concat([table[~alone], *silos], ignore_index=True)


def plot(table: pd.DataFrame, figure: Figure) -> None:
    """Accuracy during training in the largest network, and at the end in each."""
    table = every_size(table).assign(percent=lambda rows: 100 * rows["accuracy"])
    sizes = sorted(table["n_devices"].unique())
    during, end = figure.subplots(1, 2)
    for rows, look in curves(table, "n_reference"):
        largest = rows[rows["n_devices"] == sizes[-1]]
        plot_curve(during, largest, "epoch", "percent", markevery=[-1], **look)
        runs = repeats(final(rows), "n_devices", "percent")
        end.errorbar(runs.columns, runs.mean(), reach(runs), capsize=3, **look)
    means = np.concatenate([line.get_ydata() for line in during.lines])
    if np.ptp(means):  # a single device's dip must not flatten all the curves
        during.set_ylim(max(during.get_ylim()[0], means.min() - np.ptp(means) / 2))
    during.set(title=f"During training, $K = {sizes[-1]}$", xlabel="epoch")
    during.set(ylabel="test accuracy (%)", xlim=(0, None))
    end.set(title="At the end", xlabel="devices $K$")
    plotting.log_ticks(end, sizes)
    name_curves(figure, end)
