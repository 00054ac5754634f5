"""Imports and forks, which need a new interpreter. One subprocess serves all tests."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skgraphmts import PyGClassifier, save

from ..conftest import make_rhythms
from ..estimators import make_small_estimator

SCRIPT = """
import json, os, pickle, signal, sys, numpy as np, torch
from skgraphmts import GCNClassifier, explain, load, save
os.chdir(sys.argv[1])
torch.set_num_threads(2)
X, y = np.random.default_rng(0).normal(size=(32, 4, 100)), np.arange(32) % 2
model = GCNClassifier(max_epochs=1, device="cpu").fit(X, y)
save(model, "model")
expected = load("model").predict_proba(X)
explain(model, X[:2])
report = {"is_pyg_imported": "torch_geometric" in sys.modules}

if hasattr(os, "fork"):
    if not (pid := os.fork()):
        signal.alarm(60)  # Terminates the child if it hangs.
        for restored in (model, pickle.loads(pickle.dumps(model))):
            np.testing.assert_allclose(restored.predict_proba(X), expected, atol=1e-5)
        explain(model, X[:8])
        model.fit(X, y)
        assert torch.get_num_threads() == 2
        os._exit(0)
    report["child_exit_code"] = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

report["sparse_predictions"] = load("sparse").predict_proba(np.load("X.npy")).tolist()
from skorch.utils import to_tensor
from torch_geometric.data import Data
report["skorch_accepts_pyg_data"] = isinstance(to_tensor(Data(torch.ones(1)), "cpu"), Data)
print(json.dumps(report))
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory, (X, y) = (
        tmp_path_factory.mktemp("process"),
        make_rhythms(8, np.random.default_rng(0)),
    )
    model = make_small_estimator(PyGClassifier, conv="transformer", encoder="linear").fit(X, y)
    save(model, directory / "sparse")
    np.save(directory / "X.npy", X)
    command = [sys.executable, "-W", "error::FutureWarning", "-c", SCRIPT, str(directory)]
    # Spinning OpenMP threads are very slow if other processes use the cores.
    environment = os.environ | {"OMP_WAIT_POLICY": "PASSIVE"}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output) | {"expected_predictions": model.predict_proba(X)}


def test_dense_networks_do_not_import_pyg(report):
    assert not report["is_pyg_imported"]
    assert report["skorch_accepts_pyg_data"]


def test_loading_sparse_layers_imports_and_patches_pyg(report):
    assert_allclose(report["sparse_predictions"], report["expected_predictions"], atol=1e-6)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts_explains_and_fits(report):
    assert report["child_exit_code"] == 0
