"""The networks as regressors."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base._regression import BaseRegressor
from ..utils._parameters import check_real
from ._architectures import make_chebnet, make_gat, make_gcn, make_megat, make_stgcn
from ._base import GNN
from ._docs import fill_regressor_doc
from ._inference import run_network
from ._tasks import NetworkRegression
from ._training import NetworkData, train_net


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GNNRegressor(BaseRegressor, GNN):
    """The parameters and methods that all graph network regressors share.

    The architecture is the same as in `GNNClassifier`, with an output for each target. It minimises
    the squared error of the standardised targets. Predictions stay within the training targets'
    range.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes
    """

    time_warp: float = 0.0
    gain_noise: float = 0.0
    interval_fraction: float | None = 0.25

    @property
    def task(self) -> NetworkRegression:
        """The object that reads the targets, and defines the outputs, the loss and the metric."""
        return NetworkRegression(self.clip_wild, self._is_bounded)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_real("interval_fraction", self.interval_fraction, 0, 1, optional=True)

    def _finalize_fit(
        self, data: NetworkData, train: np.ndarray, valid: Any, rng: np.random.RandomState
    ) -> None:
        """Measure the errors on `valid` or, if it is None, on a second network's holdout set."""
        self.target_scale_, net = data.dataset.training.target.scale, self.net_
        if valid is None and self.interval_fraction:
            # Stratify by rare events, so that the held-out errors include some.
            strata = data.dataset.training.target.find_events().any(axis=1).astype(np.intp)
            holdout = replace(data.dataset.training.holdout, strata=strata)
            with suppress(ValueError):  # A single case cannot be split.
                train, valid = holdout.split_validation(self.interval_fraction, rng)
            if valid is not None:
                net = train_net(self, self._make_network, data, train, None, is_final=False)
        indices = data.dataset.find_in_sample(np.arange(0) if valid is None else valid)
        outputs = np.zeros((0, 1))
        if len(indices):
            outputs = run_network(net, data.arrays, indices, data.device)
        scores = self._convert_outputs(outputs)
        self.cv_score_, self._residuals = self.task.measure_errors(
            scores, data.dataset.sample, indices
        )

    def _get_output_scale(self) -> tuple[Any, Any]:
        return self.target_scale_.spread, self.target_scale_.center


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class ChebNetRegressor(GNNRegressor):
    """`ChebNetClassifier` for continuous targets.

    Parameters
    ----------
    $chebnet
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> ChebNetRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    order: int = 3

    _make_network = make_chebnet


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GCNRegressor(GNNRegressor):
    """`GCNClassifier` for continuous targets.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> GCNRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    _make_network = make_gcn


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class GATRegressor(GNNRegressor):
    """`GATClassifier` for continuous targets.

    Parameters
    ----------
    $gat
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> GATRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    n_heads: int = 1

    _make_network = make_gat


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class MEGATRegressor(GNNRegressor):
    """`MEGATClassifier` for continuous targets.

    Parameters
    ----------
    $megat
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> MEGATRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    n_heads: int = 1
    edge_dim: int = 8
    n_tokens: int = 2
    max_neighbors: int = 32

    _make_network = make_megat


@fill_regressor_doc
@dataclass(eq=False, repr=False, kw_only=True)
class STGCNRegressor(GNNRegressor):
    """`STGCNClassifier` for continuous targets.

    Parameters
    ----------
    $stgcn
    $parameters

    Attributes
    ----------
    $attributes
    $regression_attributes
    $input_attributes

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 3, 12))
    >>> STGCNRegressor(max_epochs=2).fit(X, X[:, 0].mean(axis=1)).predict_interval(X).shape
    (20, 2)
    """

    hidden_dim: int = 32
    n_layers: int = 1
    scale: str | None = "channel"
    kernel_size: int = 3
    max_length: int = 32
    time_pool: str = "pyramid"
    block_norm: bool = False

    _make_network = make_stgcn
