import json
import pickle
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from aeon.transformations.collection.feature_based import SevenNumberSummary
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import pipeline
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from skorch.callbacks import EarlyStopping, GradientNormClipping, LRScheduler
from torch_geometric.nn import GraphConv, TopKPooling

import skgraphmts as s
from skgraphmts import load, save
from skgraphmts.storage._allowlist import _PARTS, get_stored_name, resolve_name

from ..estimators import (
    ESTIMATORS,
    LABELLED_ESTIMATORS,
    compute_output,
    make_small_estimator,
    parametrize_classes,
)
from ..stored_models import STORED_DIRECTORY, attach_metadata

GAT = STORED_DIRECTORY / "v1" / "gat.skgraphmts"
HEADS = [GradientBoostingClassifier(n_estimators=2), KNeighborsClassifier()]
RIDGE = partial(s.make_graph_pipeline, edges="pcc", model="ridge")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skgraphmts"


@parametrize_classes([cls for cls in ESTIMATORS if cls is not s.FunctionAdjacency])
def test_round_trip(cls, data, path):
    estimator = make_small_estimator(cls).fit(*data)
    save(estimator, path)
    state = torch.get_rng_state()
    loaded = load(path)
    assert torch.equal(torch.get_rng_state(), state)
    assert repr(loaded) == repr(estimator)
    assert vars(loaded).keys() == vars(estimator).keys()
    assert_array_equal(compute_output(loaded, data[0]), compute_output(estimator, data[0]))
    assert_array_equal(
        compute_output(loaded.fit(*data), data[0]), compute_output(estimator, data[0])
    )


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(
            RIDGE(), s.variant_grid(edges="pcc", model=["gcn", "ridge"], max_epochs=1), cv=2
        ),
        RandomizedSearchCV(
            RIDGE(),
            {"edges__threshold": stats.uniform(0, 0.1)},
            n_iter=2,
            scoring="neg_log_loss",
            cv=StratifiedKFold(2, shuffle=True, random_state=np.random.RandomState(0)),
        ),
        CalibratedClassifierCV(RIDGE(), cv=2),
        VotingClassifier([("a", RIDGE("de")), ("b", RIDGE())], voting="soft"),
        StackingClassifier([("a", RIDGE("de"))], cv=2),
        pipeline.make_pipeline(s.ZTimeTransformer(min_support=9), RandomForestClassifier(2)),
        *(s.Pipeline([s.ZTimeTransformer(min_support=22), head]) for head in HEADS),
        s.ZTimeClassifier(9, n_segments=1, head=LogisticRegression(), class_weight={1: 2}),
        RIDGE(s.NodeTransformer(PCA(2)), edges=s.FixedAdjacency(pd.DataFrame(np.ones((4, 4))))),
        RIDGE(s.NodeTransformer(SevenNumberSummary())),
        s.PyGClassifier(GraphConv, pool=TopKPooling, optimizer=torch.optim.RMSprop, max_epochs=1),
        s.GCNClassifier(max_epochs=np.int64(1), device=torch.device("cpu")),
        s.GCNClassifier(
            max_epochs=2,
            validation_fraction=0.2,
            callbacks=[
                EarlyStopping(load_best=True),
                GradientNormClipping(1),
                LRScheduler("StepLR", step_size=1),
            ],
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_round_trip_with_third_party_components(model, data, path):
    save(model := clone(model).fit(*data), path)
    loaded = load(path)
    assert_array_equal(loaded.predict_proba(data[0]), model.predict_proba(data[0]))
    if hasattr(model, "cv_results_"):
        assert pd.DataFrame(loaded.cv_results_).shape == pd.DataFrame(model.cv_results_).shape
    assert clone(loaded).fit(*data).predict(data[0]).shape == data[1].shape


def test_a_network_keeps_its_history_and_the_parameters_of_its_fit(data, path):
    model = make_small_estimator(s.GATClassifier, n_heads=2).fit(*data)
    save(model.set_params(n_heads=4, device="cuda:7"), path)
    assert load(path).history_[:, "train_loss"] == model.history_[:, "train_loss"]
    assert_array_equal(load(path).predict_proba(data[0]), model.predict_proba(data[0]))
    assert b"torch" not in pickle.dumps(model)


def test_new_process_predicts_equally_and_imports_torch_only_for_networks(data, tmp_path):
    models = [
        make_small_estimator(s.AutoGraphClassifier),
        make_small_estimator(s.ZTimeClassifier),
        RIDGE(model=make_small_estimator(s.GATClassifier)),
    ]
    np.save(tmp_path / "X.npy", data[0])
    for i, model in enumerate(models):
        save(model.fit(*data), tmp_path / str(i))
    script = """
import sys, numpy as np, skgraphmts as s
first = [s.load(name).predict_proba(np.load("X.npy")) for name in "01"]
assert not {"torch", "skops"} & set(sys.modules)

class BlockTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, BlockTorch())
try:
    s.load("2")
except ImportError as error:
    assert "model that needs torch" in str(error)
else:
    raise AssertionError("load did not raise ImportError")
del sys.meta_path[0]
np.save("out.npy", [*first, s.load("2").predict_proba(np.load("X.npy"))])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [model.predict_proba(data[0]) for model in models]
    assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "file", sorted(STORED_DIRECTORY.glob("v*/*.skgraphmts")), ids=lambda file: file.stem
)
def test_files_of_every_version_open(file):
    with np.load(file.with_suffix(".npz")) as expected:
        model, X = load(file), attach_metadata(expected["X"])
        if "intervals" in expected:
            assert_allclose(model.predict_interval(X), expected["intervals"], 1e-4, 1e-3)
            assert_allclose(s.explain(model, X).predictions, model.predict(X)[:, 0], atol=1e-6)
        else:
            assert_allclose(model.predict_proba(X), expected["probabilities"], atol=1e-5)
            assert_array_equal(s.explain(model, X).predictions, model.predict(X))


@pytest.mark.parametrize("name", _PARTS)
def test_allowlisted_component_paths_resolve(name):
    module, class_name = _PARTS[name]
    cls = resolve_name(name, for_instance=True)
    # The path must be that of the definition, since `save` looks the class up by it.
    assert (cls.__module__, cls.__qualname__) == (f"skgraphmts.{module}", class_name)
    assert get_stored_name(cls, for_instance=True) == name


def test_the_stored_files_cover_every_estimator():
    text = "".join(
        str(zipfile.Path(f, "model.json").read_text()) for f in STORED_DIRECTORY.glob("v*/*.skg*")
    )
    assert [cls for cls in LABELLED_ESTIMATORS if f'"{cls.__name__}"' not in text] == [
        s.FunctionAdjacency
    ]
    assert "skgraphmts." not in text


class CustomStep(s.RawTransformer):
    pass


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (s.NodeTransformer(lambda x: x), "<lambda> in the step 'nodes', NodeTransformer"),
        (
            s.FunctionAdjacency(partial(compute_output, 1)),
            "output in the step 'nodes', FunctionAdjacency",
        ),
        (s.NodeTransformer(np.load), "load in the step 'nodes'"),
        (s.DETransformer(stats.rv_discrete(values=([2], [1]))()), "a rv_discrete_frozen in"),
        (CustomStep(), "a CustomStep in the step 'nodes'"),
    ],
)
def test_user_defined_code_raises_with_its_name(step, message, path):
    path.write_text("old")
    with pytest.raises(TypeError, match=message):
        save(RIDGE(step), path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    model = load(GAT)
    save(model, path)
    path.chmod(0o600)
    save(model, path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "save", lambda *a, **k: open("/no/such/path"))  # noqa: PTH123, SIM115
    with pytest.raises(OSError, match="such"):
        save(model, path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)
    assert list(path.parent.iterdir()) == [path]


@given(offset_fraction=st.floats(0, 1, exclude_max=True), truncate=st.booleans())
def test_corruption_raises_or_has_no_effect(offset_fraction, truncate, tmp_path_factory):
    content, path = bytearray(GAT.read_bytes()), tmp_path_factory.getbasetemp() / "corrupt"
    content[int(offset_fraction * len(content))] ^= 0x10
    path.write_bytes(content[: int(offset_fraction * len(content))] if truncate else content)
    X = np.sin(np.arange(48)).reshape(1, 3, 16)
    try:
        model = load(path)
    except ValueError as error:
        assert "corrupt or truncated" in str(error)  # noqa: PT017
    else:
        assert_array_equal(model.predict_proba(X), load(GAT).predict_proba(X))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99, "written_by": "9.0"}, "newer.*9.0"),
        ({"format": "other"}, "not a model"),
        ({"model": [1]}, "no estimator"),
        ({"model": {"index": [{"object": ["View", {"__array__": 1}]}]}}, "__array__"),
        ({"model": {"object": ["PCCAdjacency", {"fit": {"name": "numpy.std"}}]}}, "allowlist"),
        ({"model": {"object": ["LaterClassifier", {}]}}, "LaterClassifier.*upgrade"),
        *(({"model": {"name": name}}, "allowlist") for name in ("os.getcwd", "numpy.load", "save")),
        *(
            ({"model": {"object": [name, {}]}}, "allowlist")
            for name in ("pathlib.Path", "sklearn.base.defaultdict", "scipy.stats.rv_continuous")
        ),
    ],
)
def test_newer_and_untrusted_files(changes, message, path):
    with zipfile.ZipFile(path, "w") as archive:
        manifest = json.loads(zipfile.Path(GAT, "model.json").read_text())
        archive.writestr("model.json", json.dumps(manifest | changes))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_invalid_arguments_and_pickles_raise(path):
    path.write_bytes(pickle.dumps(s.PCCAdjacency()))
    with pytest.raises(ValueError, match="Pickles are not read"):
        load(path)
    with pytest.raises(TypeError, match="comes before the path"):
        save(path, s.PCCAdjacency())
    with pytest.raises(FileNotFoundError, match="existing directory"):
        save(s.PCCAdjacency(), path.parent / "typo" / "model")


def write_with_tree(path, model):
    """Copy the stored network's file to `path`, with `model` as its tree."""
    with zipfile.ZipFile(GAT) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "model.json":
                content = json.dumps(json.loads(content) | {"model": model})
            new.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "model",
    [
        {"dict": [{"range": [0, 10**12, 1]}, {"range": [0, 10**12, 1]}]},
        {"index": [{"range": [0, 10**12, 1]}]},
        [{"array": 0}] * 5000,
    ],
)
def test_oversized_values_in_a_small_file_raise(model, path):
    with pytest.raises(ValueError, match="limit"):
        load(write_with_tree(path, model))


def test_novelty_of_a_version_1_model_raises():
    with pytest.raises(ValueError, match="Refit"):
        s.novelty(load(GAT), np.zeros((1, 3, 16)))
