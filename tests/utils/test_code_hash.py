import pickle
import sys
from types import ModuleType

import pytest
from sklearn.model_selection import GridSearchCV

from skgraphmts import AutoGraphClassifier, make_graph_pipeline
from skgraphmts.utils._code_hash import hash_function, hash_user_code

SOURCE = '''
from dataclasses import dataclass
from functools import cache, cached_property
import numpy as np, pandas as pd, torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.utils.metaestimators import available_if

LIMIT, OPTIONS, TABLE, WEIGHTS = 10, {"order": 11}, pd.Series([12]), torch.tensor([13])
INNER, RNG = Ridge(14), np.random.default_rng()
CALLS, MEMO, N_FITS = [], {}, 0

@cache
def helper():
    return 15

class Base(TransformerMixin, BaseEstimator):
    def transform(self, X):
        """Add a number."""
        return [x + 16 for x in X]  # A comment.

@dataclass
class Mine(Base):
    size: int = 17
    power, n_calls, log = 18, 0, []
    reduce = staticmethod(np.mean)

    def fit(self, X, y=None):
        global N_FITS
        N_FITS += 1
        CALLS.append(RNG.random())
        MEMO[len(CALLS)] = X
        Mine.n_calls += 1
        self.log.append(X)
        self.values_ = LIMIT, OPTIONS["order"], TABLE, WEIGHTS, INNER, helper(), np.min
        return self

    @available_if(lambda self: True)
    def score(self):
        return 19

    @property
    def first(self):
        return 20

    @cached_property
    def second(self):
        return 21

    @classmethod
    def third(cls):
        return 22

    def __call__(self):
        return 23
'''


def define_estimator(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace["Mine"]()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(number), "99") for number in range(10, 24)),
        ("np.mean", "np.std"),
        ("np.min", "np.max"),
    ],
)
def test_an_edit_changes_the_hash(old, new):
    assert hash_user_code(define_estimator(SOURCE.replace(old, new))) != hash_user_code(
        define_estimator(SOURCE)
    )


def test_comments_layout_and_use_do_not_change_the_hash():
    model = define_estimator(SOURCE)
    expected = hash_user_code(model)
    assert set(expected) >= {"Mine", "Base", "helper"}
    model.fit([1]).get_metadata_routing()
    model.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    assert hash_user_code(model) == expected
    reworded = SOURCE.replace('        """Add a number."""\n', "").replace("A comment", "Other")
    assert hash_user_code(define_estimator("\n\n" + reworded)) == expected


def test_libraries_are_not_user_code():
    models = [make_graph_pipeline(), GridSearchCV(AutoGraphClassifier(), {"views": [None]})]
    assert hash_user_code(models) == hash_user_code(models, with_state=True) == {}


def test_new_parameter_of_library_base_class_keeps_the_hash(monkeypatch):
    library = ModuleType("library")
    library.__file__ = "/site-packages/library.py"
    monkeypatch.setitem(sys.modules, "library", library)
    hashes = []
    for fields in ("a: int = 1", "a: int = 1; b: int = 2"):
        exec(f"from dataclasses import *\n@dataclass\nclass Base: {fields}", vars(library))
        exec(
            "from library import *\n@dataclass\nclass Mine(Base): c: int = 3",
            namespace := {"__name__": "__main__"},
        )
        hashes.append(hash_user_code(namespace["Mine"]))
    assert hashes[0] == hashes[1] != {}


def test_hash_covers_helpers_in_user_modules():
    def hash_helper(result):
        exec(f"def used(): return {result}", vars(helpers := ModuleType("helpers")))
        return hash_user_code(eval("lambda: helpers.used()", {"helpers": helpers}))

    assert hash_helper(1) == hash_helper(1) != hash_helper(2)


def test_hash_covers_library_object_state_only_with_state():
    model = define_estimator(SOURCE)
    before = hash_user_code(model), hash_user_code(model, with_state=True)
    model.fit.__globals__["INNER"].fit([[0], [1]], [0, 1])
    assert hash_user_code(model) == before[0]
    assert hash_user_code(model, with_state=True) != before[1]


def test_hash_function_covers_closures_from_libraries():
    def hash_closure(source, factor):
        return hash_function(eval(source, {"__name__": "sklearn"})(factor))

    source = "lambda factor: lambda x: factor * x"
    assert hash_closure(source, 1) == hash_closure(source, 1) != hash_closure(source, 2)
    assert hash_closure(source, 1) != hash_closure(source.replace("*", "+"), 1)
