"""The peers for the field tasks. Each ``make_`` function returns an unfitted model."""

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances, XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from scipy import signal, special
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skgraphmts import RawTransformer

# The standard band of each paradigm, in Hz.
BANDS = {
    "PhysionetMI": (8, 30),
    "MentalArithmetic": (4, 40),
    "Alcoholism": (1, 40),
    "MyoGestures": (10, 95),
    "MuseP300": (1, 24),
}
SSVEP_FREQUENCIES = (13, 17, 21)


class Standardizer(TransformerMixin, BaseEstimator):
    """Resample cases to one length and standardise channels, as aeon's classifiers require."""

    def fit(self, X, y=None):
        self.resampler_ = RawTransformer().fit(X)
        values = self.resampler_.transform(X).nodes
        self.mean_, self.std_ = (f(values, (0, 2))[:, None] for f in (np.mean, np.std))
        return self

    def transform(self, X):
        z = (self.resampler_.transform(X).nodes - self.mean_) / (self.std_ + 1e-12)
        # aeon rejects a channel that is almost, but not exactly, constant within a case.
        return z + 1e-4 * np.random.default_rng(0).standard_normal(z.shape[1:])


class ScoredMultiRocketHydra(MultiRocketHydraClassifier):
    """Return the softmax of the ridge's scores for the AUC; aeon's class returns only 0 or 1."""

    def _predict_proba(self, X):
        hydra = self._scale_hydra.transform(self._transform_hydra.transform(X))
        rocket = self._scale_multirocket.transform(self._transform_multirocket.transform(X))
        scores = self.classifier.decision_function(np.hstack([hydra, rocket]))
        return special.softmax(scores if scores.ndim == 2 else np.outer(scores, [-1, 1]), axis=1)


def compute_statistics(X):
    quantiles = np.quantile(X, [0, 0.25, 0.5, 0.75, 1], axis=2)
    others = X.mean(axis=2), X.std(axis=2), np.abs(np.diff(X)).mean(axis=2), X[..., -1] - X[..., 0]
    return np.hstack([*quantiles, *others])


def filter_bands(X, bands, sfreq):
    filters = (signal.butter(4, band, "bandpass", fs=sfreq, output="sos") for band in bands)
    return np.concatenate([signal.sosfiltfilt(sos, X) for sos in filters], axis=1)


def make_quant(name, sfreq, seed):
    return make_pipeline(Standardizer(), QUANTClassifier(random_state=seed))


def make_multirocket_hydra(name, sfreq, seed):
    return make_pipeline(Standardizer(), ScoredMultiRocketHydra(random_state=seed))


def make_forest(name, sfreq, seed):
    trees = RandomForestClassifier(300, random_state=seed)
    return make_pipeline(Standardizer(), FunctionTransformer(compute_statistics), trees)


def make_riemann_pipeline(name, sfreq, seed):
    """Return pyRiemann's standard pipeline for the paradigm, with known frequencies for SSVEP."""
    is_ssvep = name == "SSVEPExo"
    bands = (
        [(frequency - 0.5, frequency + 0.5) for frequency in SSVEP_FREQUENCIES]
        if is_ssvep
        else [BANDS[name]]
    )
    filtered = FunctionTransformer(filter_bands, kw_args={"bands": bands, "sfreq": sfreq})
    if is_ssvep:
        return make_pipeline(filtered, Covariances("oas"), MDM())
    covariances = XdawnCovariances(2, estimator="oas") if name == "MuseP300" else Covariances("oas")
    return make_pipeline(filtered, covariances, TangentSpace(), LogisticRegression(max_iter=1000))
