"""Node features from a user-defined function or transformer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ..base._state import declare_state
from ..data._series import Series
from ..data._validation import as_floats, to_dense
from ..utils._errors import CaseError
from ._base import NodeStep


@dataclass(eq=False, repr=False)
class NodeTransformer(NodeStep):
    """Apply a function or a transformer to each channel, and use the result as its node features.

    Parameters
    ----------
    transformer_or_function : callable or transformer
        A function receives one channel of one case, not resampled, and returns a scalar or a vector
        of fixed length. A transformer, from aeon or scikit-learn, is cloned and fitted once,
        without labels, on all channels of all cases as univariate series of the median training
        length.

    Attributes
    ----------
    transformer_ : transformer or None
        The fitted clone.

    Examples
    --------
    >>> NodeTransformer(lambda x: [x.min(), x.max()]).fit_transform([[[1, 5, 2], [0, 0, 7]]]).nodes
    array([[[1., 5.],
            [0., 7.]]])
    """

    transformer_or_function: Any

    _state = declare_state("transformer_")

    @property
    def _block_name(self) -> str:
        source = self.transformer_or_function
        name = getattr(source, "__name__", type(source).__name__).lower()
        return (
            name if name.isidentifier() and name not in ("raw", "nodes", "adjacency") else "custom"
        )

    def _fit(self, series: Series) -> None:
        source = self.transformer_or_function
        if isinstance(source, type) or not (hasattr(source, "transform") or callable(source)):
            raise TypeError(
                f"transformer_or_function must be a function or a transformer, got {source!r}."
            )
        self.transformer_ = clone(source) if hasattr(source, "transform") else None
        if self.transformer_ is not None:
            self.transformer_.fit(self._to_univariate(series))

    def _to_univariate(self, series: Series) -> np.ndarray:
        rows = self._resample_cases(series).reshape(-1, self.n_timepoints_)
        # aeon and scikit-learn both read each row of a 2D array as one case.
        return rows.astype(np.float64)

    def _compute_features(self, series: Series) -> np.ndarray:
        if self.transformer_ is not None:
            values = to_dense(self.transformer_.transform(self._to_univariate(series)))
        else:
            function = self.transformer_or_function
            values = [np.ravel(function(x.astype(np.float64))) for case in series for x in case]
            mismatch_index = next(
                (i for i, row in enumerate(values) if len(row) != len(values[0])), None
            )
            if mismatch_index is not None:
                case, channel = divmod(mismatch_index, self.n_channels_)
                raise CaseError(
                    "transformer_or_function must return a fixed number of features, but returned"
                    f" {len(values[0])} for case ",
                    0,
                    f", channel 0 and {len(values[mismatch_index])} for case ",
                    case,
                    f", channel {channel}.",
                )
        features = as_floats(values, "The result of transformer_or_function")
        if len(features) != len(series) * self.n_channels_:
            raise ValueError(
                "transformer_or_function must return one row per series: expected"
                f" {len(series) * self.n_channels_} rows, got {len(features)}."
            )
        return features.reshape(len(series), self.n_channels_, -1)
