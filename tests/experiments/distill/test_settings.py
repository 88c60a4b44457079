"""The paper's settings and schedule, and the refusal of unfit ones before any run."""

import math
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from distlearn.cli import main
from distlearn.datasets import cifar10
from distlearn.experiments import EXPERIMENTS, runner
from distlearn.experiments.distill.settings import (
    BASELINES,
    MODELS,
    OPTIMIZERS,
    SCHEMES,
    DistillSettings,
)
from distlearn.experiments.distill.sweep import arms
from distlearn.experiments.recorded import load_recorded
from distlearn.experiments.runner import results
from distlearn.experiments.runner.job import Job, read_changes
from tests.datasets.idx_files import NAMES, idx_bytes, write_folder
from tests.experiments.manual import MANUAL, commands
from tests.experiments.studies import module_of

DISTILL = [name for name, e in EXPERIMENTS.items() if "II" in e.figure]

# From section 12.1 of the appendix.
MNIST = {
    "dataset": "mnist",
    "models": ("lenet5",),
    "n_samples": 60_000 * 60 // 100 // 16,
    "n_reference": (60_000 * 40 // 100,),
    "learning_rate": 0.15,
    "gossip_rate": (0.15,),
    "silo_rate": (0.15,),
    "drops": (150, 225),
    "decay_from": 400,
}
FEW_IMAGES = {
    "dataset": "cifar10",
    "models": ("resnet14",),
    "n_samples": 750,
    "learning_rate": 0.02,
    "gossip_rate": (0.02,),
    "silo_rate": (0.02,),
    "drops": (400, 600),
    "decay_from": 600,
}
APPENDIX = {
    "distill-devices": MNIST | {"n_devices": (2, 4, 8, 16)},
    "distill-traffic": MNIST | {"n_devices": (16,)},
    "distill-reference": FEW_IMAGES
    | {"n_devices": (6,), "n_reference": (750, 1500, 7500)},
    "distill-pair": FEW_IMAGES | {"n_devices": (2,), "n_reference": (7500,)},
    "distill-architectures": {
        "dataset": "cifar10",
        "models": ("lenet5", "resnet2", "resnet8", "resnet14"),
        "n_devices": (8,),
        "n_samples": 50_000 * 75 // 100 // 8,
        "n_reference": (50_000 * 25 // 100,),
        "learning_rate": 0.05,
        "gossip_rate": (0.15, 0.15, 0.15, 0.02),
        "silo_rate": (0.05, 0.15, 0.15, 0.02),
        "drops": (300, 600),
        "decay_from": 600,
    },
}
EVERYWHERE = {"epochs": 800, "max_degree": 3, "size": 0, "validate": False}
BATCHES = {"batch_size": 32, "reference_batch_size": 32}


@pytest.mark.parametrize("name", DISTILL)
def test_paper_scale_is_the_appendix(name):
    wanted = APPENDIX[name] | EVERYWHERE | BATCHES
    settings = module_of(name).SCALES["paper"]
    assert {key: getattr(settings, key) for key in wanted} == wanted


@pytest.mark.parametrize("scale", ["book", "paper"])
@pytest.mark.parametrize("name", DISTILL)
def test_set_reads_every_setting_as_its_own_type(name, scale):
    """A rate written as 1 in a scale would make --set refuse 0.5."""
    settings = module_of(name).SCALES[scale]
    texts = [
        f"{key}={','.join(map(str, np.atleast_1d(value))).lower() or 'none'}"
        for key, value in vars(settings).items()
    ]
    changes = read_changes(settings, texts)
    assert DistillSettings(**changes) == settings
    for key, default in vars(DistillSettings()).items():
        assert np.array(changes[key]).dtype.kind == np.array(default).dtype.kind


def test_book_scale_needs_only_the_bundled_data():
    assert {module_of(name).SCALES["book"].dataset for name in DISTILL} == {"mnist"}


def test_the_schedule():
    settings = DistillSettings()
    assert settings.steps_per_epoch == 71  # 2250 images, 32 at a time
    for first, last, share in [(0, 149, 1), (150, 224, 0.1), (225, 400, 0.01)]:
        for t in [71 * first, 71 * last + 70]:
            assert settings.decay(t) == pytest.approx(share)
    assert settings.decay(71 * 403) == pytest.approx(0.01 * math.exp(-1.65))
    assert replace(settings, validate=True).steps_per_epoch == 57  # 1800 images


def test_none_empties_a_list():
    texts = ["drops=none", "schemes=none", "rivals=none", "baselines=silo"]
    settings = DistillSettings(**read_changes(DistillSettings(), texts))
    assert settings.decay(71 * 399) == 1
    assert [arm.method for arm in arms(settings, 0)] == ["silo"]
    assert [arm.method for arm in arms(DistillSettings(baselines=[]), 0)] == [
        "distillation"
    ]


def test_rates_of_baselines_that_do_not_run_need_not_fit():
    paper = module_of("distill-architectures").SCALES["paper"]
    assert len(arms(replace(paper, models=["mlp"], baselines=["none"]), 0)) == 1


def test_the_manual_names_every_setting_and_column():
    columns = load_recorded("weight-1/distill-devices").table.columns
    names = [*EXPERIMENTS, *vars(DistillSettings()), *MODELS, *SCHEMES, *columns]
    names += [*BASELINES, *OPTIMIZERS, "codec"]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


def test_the_manuals_commands_are_accepted(monkeypatch):
    given = [line for line in commands(MANUAL) if "reproduce distill-" in line]
    for name in [*DISTILL, "distill-map"]:
        monkeypatch.setattr(module_of(name), "load", lambda *_: None)
    monkeypatch.setattr(results, "reproduce", lambda *_, **__: [])
    assert {main(shlex.split(command)[1:]) for command in given} == {0}


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """The one line of a command that must stop before it makes a folder."""

    def refuse(name, *options):
        assert main(["reproduce", name, "--scale", "paper", *options]) == 1
        assert not Path("results").exists()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Job, "run", lambda *_: pytest.fail("the run started"))
    monkeypatch.setattr(cifar10, "user_cache_dir", lambda _: tmp_path / "cache")
    monkeypatch.setattr(cifar10, "_download", lambda _: pytest.fail("downloaded"))
    write_folder(Path("digits"))
    return refuse


def small(changes=""):
    fit = "models=mlp n_devices=2 n_samples=4 n_reference=4 "
    return ["--data", "digits", *(f"--set={text}" for text in (fit + changes).split())]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("dataset=cifar", "'cifar'; choose from mnist, cifar10"),
        ("models=resnet18", "'resnet18'; choose from"),
        ("models=none", "models cannot hold 'none'"),
        ("models=mlp,mlp", "models repeats a name"),
        ("schemes=top-2", "'top-2'; choose from float32, 8-bit"),
        ("schemes=8-bit,8-bit", "schemes repeats a name"),
        ("rivals=gossip", "rivals cannot hold 'gossip'"),
        ("rivals=none,top-1", "give none alone"),
        ("codecs=1-bit", "'1-bit'; choose from float32, sign, 2-bit"),
        ("codecs=sign baselines=silo", "no baseline or rival sends any"),
        ("rival_methods=silo", "choose from gossip, fedavg"),
        ("optimizer=lion", "choose from sgd, momentum, adam"),
        ("concentration=0", "concentration must be positive"),
        ("concentration=low", "concentration needs a value of type float | None"),
        ("consensus_step=2", "consensus_step must lie between 0 and 1"),
        ("local_steps=0", "local_steps must be a positive integer"),
        ("baselines=fedavg fedavg_rate=0.1,0.2", "set fedavg_rate to one rate"),
        ("baselines=", "choose from silo, gossip, fedavg, or give none alone"),
        ("baselines=none schemes=none", "nothing to run"),
        ("gossip_rate=0.1,0.2", "set gossip_rate to one rate"),
        ("gossip_rate=0.1,0.2 baselines=none rivals=top-1", "set gossip_rate to"),
        ("silo_rate=none", "does not fit silo_rate=none"),
        ("silo_rate=-1", "each of silo_rate must be positive"),
        ("models=mlp,resnet2,resnet8 n_devices=2,3", "2 devices cannot hold 3 models"),
        ("n_devices=1", "n_devices must list distinct integers >= 2"),
        ("n_devices=5000", "from 2 to 1024"),
        ("seeds=4294967296", "each of seeds"),
        ("validate=true", "n_samples must be at least 5"),
        ("validate=yes", "validate needs a value like false"),
        ("tracking=0.51", "tracking must be at most 0.5"),
        ("epochs=10000001", "lower epochs"),
        ("size=-1", "size must be"),
        ("size=100000", "ask for a smaller size"),
        ("n_reference=5", "need 8 private and 5 reference images, but the data has 12"),
        ("models=lenet5", "not 3 by 4; set size to 12"),
        ("models=lenet5 size=11", "not 11 by 11"),
        ("schemes=top-3", "top-3 needs 3 classes, but the data has 2"),
        ("rivals=top-3", "top-3 needs 3 classes"),
    ],
)
def test_unfit_settings(refusal, changes, cause):
    assert cause in refusal("distill-devices", *small(changes))


def test_other_models_at_a_scale_with_four_rates(refusal):
    line = refusal("distill-architectures", "--set", "models=lenet5,resnet8")
    assert "models=lenet5,resnet8 does not fit gossip_rate=0.15,0.15,0.15,0.02" in line
    assert "set gossip_rate and silo_rate to one rate" in line


def test_constant_images(refusal):
    Path("digits", NAMES["x_train"]).write_bytes(idx_bytes(np.full((12, 3, 4), 7)))
    assert "have one value" in refusal("distill-devices", *small())


def test_missing_cifar10_says_how_to_get_it(refusal):
    line = refusal("distill-pair")
    assert cifar10.URL in line
    assert "--data" in line


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"models": "mlp"}, "must be a list of names"),
        ({"models": []}, "choose from"),
        ({"baselines": None}, "must be a list of names"),
        ({"silo_rate": 0.1}, "must be a list of rates"),
        ({"validate": "false"}, "must be True or False"),
    ],
)
def test_values_of_the_wrong_kind(change, cause):
    with pytest.raises(ValueError, match=cause):
        runner.run_experiment("distill-devices", scale="paper", **change)
