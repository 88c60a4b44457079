"""Sites that keep their rows get what one process gets, or a refusal by name."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from distlearn.generalization import ClientModel, DistributedSVC
from distlearn.generalization.svm import messages

OPTIONS = {"max_epochs": 3, "fit_intercept": True, "random_state": 5}
LABELS = ["ash", "élm", "oak"]


def tables(C=3, sizes=(400, 90, 700), seed=0):
    """The second site lacks every class but the first."""
    rng = np.random.default_rng(seed)
    for i, n in enumerate(sizes):
        y = rng.integers(1 if i == 1 else C, size=n)
        X = rng.normal(size=(n, 4)) + 4 * np.eye(4)[y]
        yield pd.DataFrame(X, columns=list("abcd")), np.take(LABELS, y)


def exchange(folder, data, classes=LABELS, **options):
    """Run the protocol through files, up to the answers."""
    folder.mkdir(exist_ok=True)
    models = [folder / f"model-{i}.json" for i in range(len(data))]
    answers = [folder / f"answer-{i}.json" for i in range(len(data))]
    for i, rows in enumerate(data):
        site = DistributedSVC(**OPTIONS | options)
        site.fit_client(*rows, classes=classes, position=i).save(models[i])
    svc, request = DistributedSVC.from_clients(models), folder / "request.json"
    svc.write_request(request)
    for model, rows, answer in zip(models, data, answers, strict=True):
        ClientModel.load(model).write_answer(*rows, request=request, path=answer)
    return svc, models, answers


def numbers(certificate):
    return (
        {"risk": certificate.risk}
        | certificate.candidates
        | (certificate.class_risks or {})
    )


@pytest.mark.parametrize("C", [2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"unit_norm": True, "fit_intercept": False}, {"class_weight": {"ash": 2}}],
)
def test_sites_get_the_model_and_certificates_of_one_process(tmp_path, C, options):
    data = list(tables(C, sizes=(400, 90, 700, 50, 300)))
    svc, _, answers = exchange(tmp_path, data, LABELS[:C], **options)
    X, y = pd.concat([X for X, _ in data]), np.concatenate([y for _, y in data])
    owners = np.repeat(range(5), svc.client_sizes_)
    pooled = DistributedSVC(**OPTIONS | options).fit(X, y, owners)
    for name in vars(pooled):
        if name.endswith("_") and name != "owners_":
            assert_array_equal(getattr(svc, name), getattr(pooled, name), err_msg=name)
    assert_array_equal(svc.predict(X), pooled.predict(X))

    svc = pickle.loads(pickle.dumps(svc)).read_answers(reversed(answers))
    for asked in [{}, {"alike": True}, {"weights": {2: 1}}, {"new_client": True}]:
        here, there = svc.risk_certificate(**asked), pooled.risk_certificate(**asked)
        assert numbers(here) == pytest.approx(numbers(there), rel=1e-12)
    assert svc.risk_certificate().risk < 0.5


def test_sparse_rows_and_a_class_that_no_site_has(tmp_path):
    data = [(sparse.csr_array(X.to_numpy()), y) for X, y in tables(C=2)]
    svc, _, answers = exchange(tmp_path, data)
    risks = svc.read_answers(answers).risk_certificate(alike=True).class_risks
    assert risks["oak"] == 1 > risks["ash"]


def test_the_files_do_not_grow_with_the_rows(tmp_path):
    _, models, answers = exchange(tmp_path, list(tables(sizes=(30_000, 30))))
    assert models[0].stat().st_size < 1000
    assert answers[0].stat().st_size < 20_000


def test_a_mapping_names_the_clients():
    sent = [DistributedSVC().fit_client(*rows, LABELS) for rows in tables()]
    svc = DistributedSVC.from_clients({"south": sent[0], ("north", 1): sent[1]})
    assert svc.client_ids_.tolist() == ["south", ("north", 1)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": [*LABELS, "yew"]}, "classes=.*yew"),
        ({"columns": list("abc")}, "n_features=3"),
        ({"columns": list("abdc")}, r"feature_names=\['a', 'b', 'd', 'c'\]"),
        ({"eta0": 0.5}, "eta0=0.5"),
        ({"unit_norm": True}, "unit_norm=True"),
        ({"class_weight": "balanced"}, "class_weight='balanced'"),
    ],
)
def test_a_site_that_differs_is_named(tmp_path, change, message):
    first, (X, y), _ = tables()
    options, path = dict(change), tmp_path / "south.json"
    X, classes = X[options.pop("columns", X.columns)], options.pop("classes", LABELS)
    DistributedSVC(**options).fit_client(X, y, classes).save(path)
    with pytest.raises(ValueError, match=rf"south.json\) has {message}.*but client 0"):
        DistributedSVC.from_clients([DistributedSVC().fit_client(*first, LABELS), path])


def test_the_same_site_twice_is_refused(tmp_path):
    data = list(tables())
    _, models, _ = exchange(tmp_path, data)
    retrained = DistributedSVC(**OPTIONS).fit_client(*data[1], LABELS, position=7)
    for again in (models[1], retrained):
        with pytest.raises(ValueError, match=r"model-1.json\) and client 3.*same rows"):
            DistributedSVC.from_clients([*models, again])


def test_a_tilde_stands_for_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    messages.write("~/sent.json", "note", {"rows": 3})
    assert (tmp_path / "sent.json").exists()
    assert messages.read("~/sent.json", "note") == {"rows": 3}


def test_no_damage_to_a_file_goes_unnoticed(tmp_path):
    _, (path, *_), _ = exchange(tmp_path, list(tables(C=2)), LABELS[:2])
    whole, content = path.read_bytes(), messages.read(path, "client's model")
    flipped = (
        whole[:k] + bytes([whole[k] ^ 1 << k % 8]) + whole[k + 1 :]
        for k in range(len(whole))
    )
    for damaged in [*flipped, whole[:-9], b"", b"[]", pickle.dumps(content)]:
        path.write_bytes(damaged)
        try:
            outcome = messages.read(path, "client's model")
        except ValueError as error:
            outcome = str(error)
        # A float's seventeenth digit may change without changing the float.
        assert outcome == content or outcome.startswith(f"{path} is damaged")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    _, (path, *_), _ = exchange(tmp_path, list(tables()))
    before = ClientModel.load(path)
    text = json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert_array_equal(ClientModel.load(path).model, before.model)


def test_a_later_format_and_another_kind_are_named(tmp_path, monkeypatch):
    _, models, answers = exchange(tmp_path, list(tables()))
    with pytest.raises(ValueError, match="client's answer, and not a client's model"):
        ClientModel.load(answers[0])
    monkeypatch.setattr(messages, "FORMAT", 0)
    with pytest.raises(ValueError, match="has format 1; upgrade"):
        ClientModel.load(models[0])


def test_answers_must_be_one_from_each_site_to_this_request(tmp_path):
    data = list(tables())
    svc, _, answers = exchange(tmp_path, data)
    *_, stale = exchange(tmp_path / "before", data, eta0=0.5)
    for given, message in [
        (answers[:2], r"no answer from client 2 \(.*model-2"),
        ([*answers, answers[0]], "answer-0.json is a second answer from client 0"),
        ([*answers[:2], stale[2]], "before.*answers another request"),
    ]:
        with pytest.raises(ValueError, match=message):
            svc.read_answers(given)
    with pytest.raises(ValueError, match="needs the sites' counts"):
        svc.risk_certificate()
    with pytest.raises(ValueError, match="made by from_clients"):
        svc.fit(*data[0]).read_answers(answers)


def test_a_site_answers_only_for_its_own_rows_and_average(tmp_path):
    *data, stranger = tables()
    _, models, _ = exchange(tmp_path, data)
    files = {"request": tmp_path / "request.json", "path": tmp_path / "new.json"}
    (X, y), sent = data[0], ClientModel.load(models[0])
    for rows in [data[1], (X[1:], y[1:]), (X, y[::-1])]:
        with pytest.raises(ValueError, match="not the rows that this model"):
            sent.write_answer(*rows, **files)
    with pytest.raises(ValueError, match="lacks this site's model"):
        DistributedSVC().fit_client(*stranger, LABELS).write_answer(*stranger, **files)
    assert not files["path"].exists()


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        (["ash", "oak"], {}, "label 'élm', which is not among"),
        (["ash"], {}, "two or more"),
        (3, {}, "two or more"),
        (None, {}, "two or more"),
        ([*LABELS, np.nan], {}, "row 3 of classes is missing"),
        (LABELS, {"rounds": 2}, "needs rounds=1"),
    ],
)
def test_what_a_site_cannot_train_is_refused(classes, options, message):
    with pytest.raises(ValueError, match=message):
        DistributedSVC(**options).fit_client(*next(tables()), classes)


def test_what_is_no_list_of_models_is_refused():
    with pytest.raises(ValueError, match="got none"):
        DistributedSVC.from_clients([])
    with pytest.raises(TypeError, match="client 0 is a DistributedSVC"):
        DistributedSVC.from_clients([DistributedSVC()])


def test_files_of_format_1_still_give_their_certificate():
    """Never make these files again: they stand for those on users' disks."""
    folder = Path(__file__).parents[2] / "released/sites_1"
    svc = DistributedSVC.from_clients(sorted(folder.glob("model-*.json")))
    svc.read_answers(folder.glob("answer-*.json"))
    X, y = (np.concatenate(part) for part in zip(*tables(C=2), strict=True))
    pooled = DistributedSVC(**OPTIONS).fit(X, y, np.repeat(range(3), svc.client_sizes_))
    expected = numbers(pooled.risk_certificate(alike=True))
    assert numbers(svc.risk_certificate(alike=True)) == pytest.approx(expected)
