"""The scikit-learn estimator around every graph network."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils import Tags, check_random_state

from ..base._estimator import SeriesEstimator
from ..base._predictor import BasePredictor
from ..base._protocols import Attribution
from ..base._state import declare_state
from ..data._graph_batch import GraphBatch, as_graph_batch
from ..data._series import Series
from ..nn import Architecture, GraphNetwork, GraphShape
from ..training._chunks import apply_in_chunks
from ..training._full_dataset import read_training_sample
from ..uncertainty._evidence import shrink_scores
from ..uncertainty._profile import TrainingProfile
from ..uncertainty._validity import InvalidChannels
from ..utils._docstrings import fill_doc
from ..utils._errors import CaseError
from ._attribution import compute_network_attribution
from ._checks import check_shared_parameters
from ._context import isolate_training, use_full_precision
from ._device import resolve_device
from ._inference import compute_mean_inputs, measure_channel_dependence, run_network
from ._inputs import GraphArrays
from ._memory import check_graph_size
from ._net import format_divergence_error
from ._state import pack_net, unpack_net
from ._tasks import NetworkTask
from ._training import NetworkData, train_net


@dataclass(eq=False, repr=False, kw_only=True)
class GNN(BasePredictor, SeriesEstimator, metaclass=ABCMeta):
    """The parameters and methods that `GNNClassifier` and `GNNRegressor` share."""

    encoder: Any = "auto"
    hidden_dim: int = 64
    n_layers: int = 2
    dropout: float = 0.0
    input_noise: float = 0.1
    time_warp: float = 0.05
    gain_noise: float = 0.1
    readout: str = "flatten"
    edge_rows: bool = True
    node_embedding: bool = True
    layer_norm: bool = True
    scale: str | None = "feature"
    init: str = "zero_head"
    optimizer: Any = "adamw"
    lr: float | str = "auto"
    momentum: float = 0.9
    weight_decay: float | str = "auto"
    max_grad_norm: float | None = None
    schedule: str | None = "cosine"
    criterion: Any = None
    max_epochs: int | str = "auto"
    batch_size: int = 32
    validation_fraction: float | None = None
    patience: int = 10
    restore_best: bool = False
    callbacks: Any = None
    device: Any = "auto"
    random_state: Any = None
    verbose: int = 0

    #: The bytes per case that a fit needs beyond the series and edges; see `read_training_sample`.
    feature_bytes = 0
    _state = declare_state(
        "profile_",
        layout="_layout",
        mean_nodes="_mean_nodes",
        mean_edges="_mean_edges",
        mean_outputs="_mean_outputs",
        channel_dependence="_channel_dependence",
        own_parameters="_subclass_parameters",
        network="_packed_net",
    )

    @property
    @abstractmethod
    def task(self) -> NetworkTask:
        """The object that reads the targets, and defines the outputs, the loss and the metric."""

    @abstractmethod
    def _make_network(self, shape: GraphShape, architecture: Architecture) -> GraphNetwork:
        """Validate the parameters specific to the architecture, and build the network."""

    @abstractmethod
    def _finalize_fit(
        self, data: NetworkData, train: np.ndarray, valid: Any, rng: np.random.RandomState
    ) -> None:
        """Set the task's fitted attributes, after `net_` was trained on `train` and `valid`."""

    def _get_output_scale(self) -> tuple[Any, Any]:
        """Return the gains and offsets that convert the network's outputs to scores."""
        return 1.0, 0.0

    def _convert_outputs(self, outputs: np.ndarray) -> np.ndarray:
        gains, offsets = self._get_output_scale()
        return outputs * gains + offsets

    def _check_parameters(self) -> None:
        check_shared_parameters(self)

    @fill_doc()
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        $X
            `X` is typically the `GraphBatch` of earlier steps.
        $supervision
        """
        self._check_parameters()
        device = resolve_device(self.device)
        graphs, dataset = read_training_sample(
            self.task.read_target,
            partial(as_graph_batch, training=True),
            self.feature_bytes,
            X,
            y,
            groups,
            sample_weight,
        )
        training = dataset.training
        rng = check_random_state(self.random_state)
        train, valid = np.arange(len(training)), None
        if self.validation_fraction:
            train, valid = training.holdout.split_validation(self.validation_fraction, rng)

        with (
            self._begin_fit(graphs.series, graphs.info),
            isolate_training(device, rng.randint(2**31 - 1)),
        ):
            check_graph_size(self, graphs, len(graphs) if device.type == "cpu" else 0)
            graphs = graphs.with_default_nodes()
            self._layout = graphs.layout
            arrays = self._extract_arrays(graphs)
            data = NetworkData(graphs, arrays, dataset, self._read_arrays, device)
            self.net_ = net = train_net(self, self._make_network, data, train, valid)
            self.history_ = net.history
            # The last optimiser step follows the last recorded loss, and may be the one to diverge.
            if not np.isfinite(run_network(net, arrays, np.arange(1), device)).all():
                raise ValueError(
                    format_divergence_error(
                        f"the output is NaN or infinite after the last step, with lr={self.lr!r}"
                    )
                )
            self._finalize_fit(data, train, valid, rng)
            self.profile_ = TrainingProfile.from_series(graphs.series, dataset.sample)
            self._mean_outputs, self._channel_dependence = measure_channel_dependence(
                net, arrays, device
            )
            self._mean_nodes, self._mean_edges = compute_mean_inputs(
                net.module_, arrays, dataset.find_in_sample(train), device
            )
            names = self.get_params(deep=False).keys() - {field.name for field in fields(GNN)}
            self._subclass_parameters = {name: getattr(self, name) for name in sorted(names)}
        return self

    def prepare(self, X: Any) -> GraphBatch:
        """Validate new series or graphs, and name their blocks and layers as in training."""
        return self._match_layout(self._read_graphs(X), self._layout)

    def _extract_arrays(self, graphs: GraphBatch) -> GraphArrays:
        series = None
        if (learned := graphs.learned_edges) is not None:
            # Static edges depend only on the number of cases.
            zeros = np.zeros((len(graphs), graphs.n_nodes, 1), np.float32)
            series = zeros if learned.static else self._resample_cases(graphs.series)
        return GraphArrays.from_graphs(graphs, self._layout, series)

    def _read_arrays(self, X: Any) -> GraphArrays:
        return self._extract_arrays(self.prepare(X))

    def _run_network(self, arrays: GraphArrays, method: str = "__call__") -> np.ndarray:
        device = resolve_device(self.device, fall_back=True)
        return run_network(self.net_, arrays, np.arange(len(arrays)), device, method)

    def _compute_scores(self, X: Any) -> tuple[np.ndarray, Series]:
        graphs = self.prepare(X)
        outputs = self._run_network(self._extract_arrays(graphs))
        if not np.isfinite(outputs).all():
            raise CaseError(
                "The network's output for case ",
                np.argwhere(~np.isfinite(outputs))[0, 0],
                " is not finite. Check that X has the units of the training data, or fit with"
                " scale='feature'.",
            )
        return self._convert_outputs(outputs.astype(np.float64)), graphs.series

    def _score_valid_channels(
        self, X: Any, invalid: InvalidChannels
    ) -> tuple[np.ndarray, np.ndarray]:
        # Extreme features change the outputs even in a channel with no measured dependence.
        means = self.net_.module_.node_scaler.mean.cpu().numpy()
        outputs = self._run_network(self._read_arrays(X).replace_nodes(invalid.mask, means))
        scores, baseline = self._convert_outputs(outputs), self._convert_outputs(self._mean_outputs)
        return shrink_scores(scores, baseline, invalid.mask, self._channel_dependence), baseline

    @apply_in_chunks
    def embed(self, X: Any) -> np.ndarray:
        """Return the learned representation that the head scores, ``(n_cases, n_features)``."""
        return self._run_network(self._read_arrays(X), "compute_representation")

    def attribute(self, graphs: GraphBatch, targets: np.ndarray) -> Attribution:
        """Return the integrated gradients of each case's score for its row of `contrasts`."""
        device = resolve_device(self.device, fall_back=True)
        learned = [name for name, layer in self._layout.layers if layer.learned]
        means = self._mean_nodes, self._mean_edges
        with use_full_precision(device), torch.inference_mode(False):
            network, arrays = self.net_.module_, self._extract_arrays(graphs)
            weights = self.contrasts(network.shape.n_classes)[targets] * self._get_output_scale()[0]
            scores = torch.tensor(weights, dtype=torch.float32, device=device)
            chunk_size = self.net_.move_to_device(device, arrays)
            return compute_network_attribution(network, arrays, means, learned, scores, chunk_size)

    @property
    def _packed_net(self) -> dict[str, Any]:
        """The trained network as plain values and arrays, which need no GPU and contain no code."""
        return pack_net(self.net_)

    @_packed_net.setter
    def _packed_net(self, packed: dict[str, Any]) -> None:
        self._stored_net = packed

    def _derive_attributes(self) -> None:
        # The parameters may have been changed since the fit.
        snapshot = object.__new__(type(self))
        snapshot.__dict__.update(vars(self) | self._subclass_parameters)
        self.net_ = unpack_net(
            self.__dict__.pop("_stored_net"), self.task.net_class, snapshot._make_network
        )
        self.history_ = self.net_.history

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "net_" in state:
            state["_stored_net"] = self._packed_net
            del state["net_"], state["history_"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_stored_net" in state:
            self._derive_attributes()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Some CUDA kernels sum in a nondeterministic order.
        tags.non_deterministic = torch.cuda.is_available() and str(self.device) != "cpu"
        return tags
