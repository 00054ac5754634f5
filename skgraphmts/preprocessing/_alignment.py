"""Unsupervised alignment of subjects or recordings."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np

from ..base._estimator import SeriesTransformer
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._info import SeriesInfo
from ..data._labels import encode_values
from ..data._reading import wrap_like_input
from ..data._series import Series, map_cases, take_cases, transform_cases
from ..stats._covariances import (
    compute_inverse_root,
    make_channel_groups,
    merge_channel_groups,
    shrink_covariances,
    split_channel_groups,
)
from ..stats._scale import TrainingScale, subsample_cases
from ..utils._docstrings import fill_doc
from ..utils._parameters import check_choice, check_flag

_MIN_CASES, _FIT_CASES = 3, 256
_SHRINKAGE, _MAX_CHANNELS = 0.01, 256
# Lower bound on a channel's within-case std, as a fraction of its scale. It limits the gain.
_MIN_RELATIVE_STD = 0.01


def make_aligned_name(block: str) -> str:
    """Return the name of a block's aligned copy."""
    return f"{block} (aligned)"


def split_domains(info: SeriesInfo, estimator_name: str) -> list[np.ndarray]:
    """Return the case indices of each domain. Domains default to the groups."""
    domains = info.domains_or_groups
    if domains is None:
        raise ValueError(
            f"{estimator_name} aligns the cases of each subject or recording, but X does not"
            " identify them. Pass a DataArray with the coordinate 'domain' or 'group', as from"
            " X.assign_coords(domain=('case', subjects)), or domain='s1' if all cases have one"
            " domain."
        )
    names, codes = encode_values(domains, len(domains), "domain")
    sizes = np.bincount(codes)
    if sizes.min() < _MIN_CASES:
        raise ValueError(
            f"The domain {names.tolist()[sizes.argmin()]!r} of X is too small to align: it has"
            f" {sizes.min()} of the {_MIN_CASES} or more cases that {estimator_name} needs. Pass"
            " all cases of a subject or recording together, or use a model that does not align."
        )
    return np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])


def fit_series_alignment(series: Series, whiten: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that standardises, and optionally whitens, one domain's channels."""
    scale = TrainingScale.from_series(series)
    if not whiten:
        return lambda chunk: scale.standardize_values(chunk).astype(chunk.dtype)
    groups = make_channel_groups(len(series[0]), _MAX_CHANNELS)

    def compute_covariances(chunk: np.ndarray) -> np.ndarray:
        z = split_channel_groups(scale.standardize_values(chunk), groups)
        means = z.mean(axis=-1, keepdims=True)
        return z @ z.mT / z.shape[-1] - means * means.mT

    mean = map_cases(compute_covariances, subsample_cases(series, _FIT_CASES)).mean(axis=0)
    deviations = np.sqrt(np.einsum("gii->gi", mean)).clip(_MIN_RELATIVE_STD)[:, None]
    correlations = mean / deviations / deviations.swapaxes(1, 2)
    np.einsum("gii->gi", correlations)[:] = 1
    whitener = compute_inverse_root(shrink_covariances(correlations, _SHRINKAGE)) / deviations

    def whiten_chunk(chunk: np.ndarray) -> np.ndarray:
        return merge_channel_groups(
            whitener @ split_channel_groups(scale.standardize_values(chunk), groups),
            groups,
            chunk.dtype,
        )

    return whiten_chunk


def fit_feature_alignment(features: np.ndarray, same_unit: bool) -> TrainingScale:
    """Return the centre of one domain's features and, unless they have the same unit, the scale."""
    scale = TrainingScale.from_features(features)
    return replace(scale, spread=np.ones_like(scale.spread)) if same_unit else scale


@fill_doc()
@dataclass(eq=False, repr=False)
class GroupAligner(SeriesTransformer):
    """Remove the offsets and gains by which subjects, sessions or machines differ.

    Each case's domain is its coordinate ``domain`` or, if that is absent, ``group``. The statistics
    of a domain are computed from its cases only, in both `fit` and `transform`, without labels. So
    **a case's result depends on the other cases of its domain**. Each domain needs at least 3 cases
    and should have approximately the class proportions of the training data.

    Before any graph step, `transform` replaces the series, which also removes the effect of a class
    that is constant within a domain, such as a diagnosis. After node steps, `transform` appends an
    aligned copy of each block, with a name such as "de (aligned)", so that a vote of views can
    select the original block or the aligned block.

    Parameters
    ----------
    whiten : bool, default=True
        For series: also whiten the channels by the domain's mean covariance, which is Euclidean
        alignment. The matrix is symmetric, so each output stays closest to its input channel, to
        which `explain` attributes it. False only standardises each channel.
    blocks : list of str, optional
        For a `GraphBatch`: the blocks to align. By default, all blocks whose features were not
        selected with labels.
        Covariances in the tangent space are centred, and other features are standardised.

    Attributes
    ----------
    $input_attributes

    References
    ----------
    He and Wu (2020). Transfer learning for brain-computer interfaces: a Euclidean space data
    alignment approach. IEEE Transactions on Biomedical Engineering 67.

    Examples
    --------
    >>> import xarray as xr
    >>> values = np.random.default_rng(0).normal(size=(5, 2, 100))
    >>> subjects = {"domain": ("case", ["ann"] * 5 + ["bo"] * 5)}
    >>> X = xr.DataArray(np.vstack([values, 3 * values + 7]), subjects, ["case", "channel", "time"])
    >>> aligned = GroupAligner().fit_transform(X).values
    >>> np.allclose(aligned[:5], aligned[5:])
    True
    """

    whiten: bool = True
    _: KW_ONLY
    blocks: Any = None

    #: The statistics of one domain by block name, after `keep_next_statistics`.
    _statistics = cast("dict[str | None, Any] | None", None)

    @property
    def depends_on_batch(self) -> bool:
        """Whether the statistics of a domain are computed from the cases of each batch."""
        return not self._statistics

    def keep_next_statistics(self) -> None:
        """Cache the statistics that the next `transform` call computes, for all later calls."""
        self._statistics = {}

    def _get_statistics(self, block: str | None, fit: Callable[..., Any], *arguments: Any) -> Any:
        if self._statistics is None:
            return fit(*arguments)
        if block not in self._statistics:
            self._statistics[block] = fit(*arguments)
        return self._statistics[block]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the domains. Nothing is learned, and `y` is ignored."""
        check_flag("whiten", self.whiten)
        graphs = as_graph_batch(X, training=True)
        self._select_blocks(graphs)
        split_domains(graphs.info, "GroupAligner")
        with self._begin_fit(graphs.series, graphs.info):
            return self

    def transform(self, X: Any) -> Any:
        """Return aligned series or, for a batch with node features, the batch with more blocks."""
        graphs = self._read_graphs(X)
        domains = [np.arange(len(graphs))]
        if self.depends_on_batch:
            domains = split_domains(graphs.info, "GroupAligner")
        if graphs.blocks:
            # Marks the statistics as frozen, even if no block is chosen.
            self._get_statistics(None, dict)
            for name in self._select_blocks(graphs):
                metadata, block = graphs.block_facts[name], graphs.blocks[name]
                aligned = np.empty(block.shape, np.float32)
                for cases in domains:
                    arguments = (features := block[cases]), metadata.same_unit
                    scale = self._get_statistics(name, fit_feature_alignment, *arguments)
                    aligned[cases] = scale.standardize_values(features)
                graphs = graphs.with_nodes(make_aligned_name(name), aligned, metadata)
            return graphs
        if graphs.layers:
            raise ValueError(
                "GroupAligner must come before the edge steps, or after a node step, but X has"
                f" the edge layers {list(graphs.layers)} and no node features."
            )
        series = graphs.series
        out = np.empty_like(series) if isinstance(series, np.ndarray) else list(series)
        for cases in domains:
            domain = take_cases(series, cases)
            align = self._get_statistics(None, fit_series_alignment, domain, self.whiten)
            for i, case in zip(cases, transform_cases(align, domain), strict=True):
                out[i] = case
        return wrap_like_input(out, replace(graphs.info, units=None))

    def _select_blocks(self, graphs: GraphBatch) -> list[str]:
        eligible = [name for name, metadata in graphs.block_facts.items() if metadata.refit is None]
        if self.blocks is None:
            return eligible
        if not isinstance(self.blocks, list | tuple):
            raise TypeError(f"blocks must be a list of names or None, got {self.blocks!r}.")
        for name in self.blocks:
            check_choice("Each of blocks", name, eligible)
        return list(self.blocks)

    def source_channels(self) -> np.ndarray:
        """Return the index of the input channel that each output channel is closest to."""
        return np.arange(self.n_channels_)
