"""Every figure of Part II draws every method, and labels its curves in one way."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from distlearn.experiments import EXPERIMENTS
from distlearn.experiments.distill.plots import curves, plot_curve
from distlearn.experiments.distill.settings import DistillSettings
from distlearn.experiments.distill.sweep import MEASURED, arms
from distlearn.experiments.runner import plot_experiment
from tests.experiments.distill.figures import names

SETTINGS = DistillSettings(
    n_devices=(2,),
    schemes=("float32", "top-1"),
    sharpened=("top-1",),
    baselines=("silo", "gossip", "fedavg"),
    rivals=("top-1",),
    rival_methods=("fedavg",),
    codecs=("float32", "sign"),
)
EVERY = {"fedavg": 20, "rare fedavg": 1500}
TABLE = pd.DataFrame(
    vars(arm)
    | {"every": EVERY.get(arm.method, 1), "epoch": epoch, "device": i, "model": "mlp"}
    | dict.fromkeys(MEASURED, (epoch + i) / 10)
    | {"bytes_sent": epoch * (arm.method != "silo")}
    for arm in arms(SETTINGS, 0)
    for epoch, i in np.ndindex(3, 2)
)
LABELS = [
    *("D-SGD", "D-SGD, sign", "distillation", "distillation, top-1", "Silo"),
    *("sharpened, top-1", "FedAvg, $T$ = 20", "FedAvg, sign, $T$ = 20"),
    *("rare FedAvg, $T$ = 1,500", "rare FedAvg, sign, $T$ = 1,500"),
]


every_figure = pytest.mark.parametrize(
    "name", [n for n, e in EXPERIMENTS.items() if "II" in e.figure]
)


@every_figure
def test_every_figure_has_the_same_labels(name):
    plot_experiment(name, TABLE, figure := Figure())
    assert sorted(names(figure)) == sorted(LABELS)


@every_figure
def test_a_few_curves_are_named_without_a_legend(name):
    few = TABLE.query("method in ['sharpened', 'silo', 'rare fedavg']")
    plot_experiment(name, few, figure := Figure())
    assert not figure.legends
    assert set(names(figure)) == {"sharpened, top-1", "Silo", *LABELS[-2:]}


def test_a_band_stops_at_the_best_repeat():
    """Here the mean and a standard deviation add up to more than 100."""
    rows = pd.DataFrame({"seed": 0, "device": range(3), "x": 1, "y": [99, 99, 80]})
    plot_curve(ax := Figure().subplots(), rows, "x", "y")
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {80, 99}


def test_a_rival_whose_period_depends_on_the_model_is_named_by_its_scheme():
    rows = TABLE.query("method == 'rare fedavg' and codec == 'sign'")
    ((_, look),) = curves(rows.assign(every=10 + rows["device"]))
    assert look["label"] == "rare FedAvg, sign, as top-1"


def test_one_devices_dip_does_not_flatten_the_curves():
    rows = pd.DataFrame(np.ndindex(3, 16), columns=["epoch", "device"])
    rows = rows.assign(seed=0, method="silo", scheme="none", n_devices=16)
    rows = rows.assign(n_reference=0, accuracy=0.9 + rows["epoch"] / 50)
    rows.loc[0, "accuracy"] = 0.1  # the means are now 85%, 92% and 94%
    plot_experiment("distill-devices", rows, figure := Figure())
    low, high = figure.axes[0].get_ylim()
    assert 80 < low < 85 and high > 94
