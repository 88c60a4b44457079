"""The tables that come with the package are whole, and their commands still work."""

import hashlib
import json
import shlex
from dataclasses import asdict
from itertools import product

import pytest

from distlearn.cli import main
from distlearn.experiments import EXPERIMENTS
from distlearn.experiments.distill import sweep as distill_sweep
from distlearn.experiments.distill.settings import DistillSettings
from distlearn.experiments.recorded import FOLDER, load_recorded
from distlearn.experiments.runner import results
from distlearn.experiments.runner.identity import identify
from distlearn.experiments.runner.job import make_job
from tests.experiments.manual import MANUAL, commands
from tests.experiments.studies import module_of

NAMES = sorted(
    path.relative_to(FOLDER).with_suffix("").as_posix()
    for path in FOLDER.rglob("*.csv")
)
SVM = [name for name in NAMES if name.split("/")[-1].startswith("svm-")]
DISTILL = [name for name in NAMES if "II" in EXPERIMENTS[name.split("/")[-1]].figure]
RUN = ["seed", "method", "scheme", "n_devices", "n_reference"]


@pytest.mark.parametrize(
    "name", [n for n, e in EXPERIMENTS.items() if "II" in e.figure]
)
def test_each_distillation_experiment_has_a_table(name):
    record = load_recorded(name).record
    assert f"distlearn reproduce {name} --scale paper " in record["command"]
    assert not record["settings"]["validate"]


@pytest.mark.parametrize("name", [n for n in EXPERIMENTS if n.startswith("svm-")])
def test_each_svm_experiment_has_a_table(name):
    assert f"reproduce {name} --scale book " in load_recorded(name).record["command"]


def test_no_record_lacks_its_table():
    records = {path.with_suffix("") for path in FOLDER.rglob("*.json")}
    assert records == {FOLDER / name for name in NAMES}


@pytest.mark.parametrize("name", NAMES)
def test_the_table_is_the_one_that_its_record_describes(name):
    digest = hashlib.sha256((FOLDER / f"{name}.csv").read_bytes()).hexdigest()
    record = load_recorded(name).record
    assert digest == record["table_sha256"]
    assert record["experiment"] == name.split("/")[-1]


@pytest.mark.parametrize("name", NAMES)
def test_the_command_gives_the_recorded_settings(name, monkeypatch):
    record, jobs = load_recorded(name).record, []
    monkeypatch.setattr(module_of(record["experiment"]), "load", lambda *_: None)
    monkeypatch.setattr(
        results, "reproduce", lambda job, *_, **__: jobs.append(job) or []
    )
    assert main(shlex.split(record["command"])[1:]) == 0
    (job,) = jobs
    assert job.source.name == record["experiment"]
    settings = json.loads(json.dumps(asdict(job.settings)))
    defaults = json.loads(json.dumps(asdict(type(job.settings)())))
    assert settings == defaults | record["settings"] | {"seeds": record["seeds"]}


def options(command):
    """The experiment and options of a command, in any order, without ``--jobs``."""
    words = shlex.split(command)[1:]
    pairs = zip(words[::2], words[1::2], strict=True)
    return sorted(pair for pair in pairs if pair[0] != "--jobs")


def test_the_manual_gives_the_command_of_every_table():
    section = MANUAL.split("\n## Recorded tables")[1].split("\n## ")[0]
    recorded = {load_recorded(name).record["command"] for name in NAMES}
    assert sorted(map(options, commands(section))) == sorted(map(options, recorded))


@pytest.mark.parametrize("name", SVM)
def test_every_svm_is_there(name):
    table, record = load_recorded(name)
    sizes = [record["settings"][key] for key in ("n_samples", "n_clients")]
    expected = product(record["seeds"], *sizes, ["distributed", "centralized"])
    keys = ["seed", "n_samples", "n_clients", "learner"]
    assert table.set_index(keys).index.tolist() == list(expected)
    assert table["test_risk"].between(0, 1).all()


@pytest.mark.parametrize("name", DISTILL)
def test_every_run_is_there_to_the_end_of_its_schedule(name):
    table, record = load_recorded(name)
    settings = DistillSettings(**record["settings"], seeds=record["seeds"])
    last, every = settings.epochs, settings.evaluate_every
    assert last > max(settings.drops)
    if "--scale paper" in record["command"]:  # it may stop once training has frozen
        assert settings.decay(last * settings.steps_per_epoch - 1) < 1e-4
    keys = [*RUN, "codec"] if settings.compresses_weights else RUN
    expected = [
        (*(getattr(arm, key) for key in keys), epoch, device)
        for seed in settings.seeds
        for arm in distill_sweep.arms(settings, seed)
        for epoch in [*range(every, last, every), last]
        for device in arm.devices
    ]
    assert table.set_index([*keys, "epoch", "device"]).index.tolist() == expected
    assert table["accuracy"].between(0, 1).all()


@pytest.mark.parametrize("name", ["distill-map", "fashion/distill-map"])
def test_every_contest_of_a_map_is_there_and_within_its_budget(name):
    table, record = load_recorded(name)
    settings = record["settings"]
    seeds = table.groupby(["split", "budget", "hidden", "method"])["seed"].agg(list)
    assert len(seeds) == 2 * len(settings["budgets"]) * len(settings["hidden"]) * 5
    assert seeds.tolist() == len(seeds) * [[0] * 4 + record["seeds"]]
    assert not (table["bytes_sent"] > table["budget"]).any()


@pytest.mark.parametrize("name", DISTILL)
def test_each_device_has_a_test_loss_of_its_own(name):
    """JAX 0.10.2 can give one device the loss of another. Only D-SGD's may coincide."""
    table = load_recorded(name).table.query("~method.str.contains('gossip')")
    curves = table.pivot(index=[*RUN, "device"], columns="epoch", values="test_loss")
    assert (curves > 0).all(axis=None)
    assert not curves.droplevel("device").reset_index().duplicated().any()


@pytest.mark.parametrize("name", ["svm-gap", "weight-1/distill-devices"])
def test_the_data_of_a_recorded_run_loads_as_it_did(name):
    record = load_recorded(name).record
    job = make_job(record["experiment"], "paper", None, **record["settings"])
    assert (
        identify(job.source, job.settings, job.data, None).facts["data_sha256"]
        == record["data_sha256"]
    )


@pytest.mark.parametrize("name", ["svm", "weight-1", "svm-gap.csv", ""])
def test_an_unknown_name(name):
    with pytest.raises(ValueError, match=r"choose from .*svm-gap.*weight-1/distill-"):
        load_recorded(name)
