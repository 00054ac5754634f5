"""The tasks that a benchmark's workers execute."""

import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from joblib import cpu_count
from numba.core.event import install_timer
from sklearn.base import clone
from sklearn.utils import get_tags

from .. import __version__
from ..base._estimator import GraphStep
from ..compose._groups import fit_with_groups
from ..compose._structure import flatten_steps, get_leading_steps
from ..data._graph_batch import GraphBatch
from ..data._metadata import BlockMetadata, LayerMetadata
from ..edges import AdaptiveAdjacency, CompleteAdjacency, FixedAdjacency
from ..nodes import RawTransformer
from ..utils._description import is_defined_in
from ._datasets import DatasetCases, Split
from ._files import Predictions

_TRIVIAL_STEPS = (RawTransformer, CompleteAdjacency, AdaptiveAdjacency, FixedAdjacency)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "torch", "skorch", "aeon")


@dataclass(frozen=True)
class StepOutput:
    """The blocks and layers that a graph step adds to a set of cases, and its run time."""

    blocks: list[tuple[str, np.ndarray, BlockMetadata]]
    layers: list[tuple[str, np.ndarray, LayerMetadata]]
    seconds: float

    def add_to(self, graphs: GraphBatch) -> GraphBatch:
        """Return `graphs` with the blocks and layers appended, as by the step's ``transform``."""
        for block in self.blocks:
            graphs = graphs.with_nodes(*block)
        for layer in self.layers:
            graphs = graphs.with_layer(*layer)
        return graphs


@contextmanager
def _measure_time(times: list[float]) -> Iterator[None]:
    """Append the duration of the block to `times`, excluding numba's compile and load time.

    Only the first run of a process compiles, which would inflate the time of its model.
    """
    compile_times: list[float] = []
    start = perf_counter()
    with install_timer("numba:compiler_lock", compile_times.append):
        yield
    times.append(max(perf_counter() - start - sum(compile_times), 0))


def get_graph_steps(estimator: Any) -> list[GraphStep]:
    """Return the leading node and edge steps of `estimator`, if it is a pipeline."""
    return get_leading_steps(estimator, lambda step: isinstance(step, GraphStep))


def should_share_step(step: GraphStep) -> bool:
    """Return whether `step` is independent of `y`, and its output is costly to compute."""
    # A user's subclass might read the labels, or what earlier steps have added.
    return is_defined_in(step, "skgraphmts") and not (
        isinstance(step, _TRIVIAL_STEPS)
        or getattr(step, "replace", False)
        or get_tags(step).target_tags.required
    )


def compute_step(cases: DatasetCases, split: Split, step: GraphStep) -> list[StepOutput]:
    """Fit a step on the training cases, and return its output for them and for the test cases."""
    step, outputs = clone(step), []
    for method, index in ((step.fit_transform, split.train), (step.transform, split.test)):
        X = cases.take_cases(index, step)
        times: list[float] = []
        with _measure_time(times):
            graphs = method(X)
        blocks = [
            (name, graphs.blocks[name], metadata) for name, metadata in graphs.block_facts.items()
        ]
        layers = [
            (name, graphs.layers[name], metadata) for name, metadata in graphs.layer_facts.items()
        ]
        outputs.append(StepOutput(blocks, layers, *times))
    return outputs


def fit_and_predict(
    cases: DatasetCases, split: Split, estimator: Any, *computed: list[StepOutput] | None
) -> tuple[Predictions, dict[str, str]]:
    """Execute a run; return its predictions, and the hardware and library versions.

    `computed` has the output of each step of `get_graph_steps`, or None if it is not precomputed.
    The times include the run times of the precomputed steps.
    """
    steps = get_graph_steps(estimator) if any(computed) else []
    model = estimator[len(steps) :] if steps else estimator
    y = cases.classes[cases.codes[split.train]]
    groups = None if cases.groups is None else cases.groups[split.train]

    def apply_graph_steps(X: Any, is_test: bool) -> Any:
        X = GraphBatch(X) if steps else X
        for step, outputs in zip(steps, computed, strict=False):
            if outputs is not None:
                X = outputs[is_test].add_to(X)
            else:
                X = step.transform(X) if is_test else step.fit_transform(X, y)
        return X

    times: list[float] = []
    X = cases.take_cases(split.train, estimator)
    with _measure_time(times):
        model = fit_with_groups(model, apply_graph_steps(X, is_test=False), y, groups)
    X = cases.take_cases(split.test, estimator)
    with _measure_time(times):
        X = apply_graph_steps(X, is_test=True)
        is_regression = cases.task == "regression"
        output = (
            _predict_targets(model, X)
            if is_regression
            else _predict_probabilities(model, X, cases.classes)
        )
    for outputs in filter(None, computed):
        times = [time + output.seconds for time, output in zip(times, outputs, strict=True)]
    true = cases.codes[split.test]
    if is_regression:
        result = Predictions(cases.classes[true].reshape(output.shape), output, None, *times)
    else:
        predicted = output.argmax(axis=1)
        if not is_defined_in(flatten_steps(model, fitted=True)[-1], "skgraphmts"):
            # Its decision rule may differ from the argmax.
            predicted = np.searchsorted(cases.classes, model.predict(X))
        result = Predictions(true, predicted, output, *times)
    return result, {"hardware": _describe_hardware(model), "versions": _describe_versions()}


def _predict_targets(model: Any, X: Any) -> np.ndarray:
    predicted = np.asarray(model.predict(X), float).reshape(len(X), -1)
    if not np.isfinite(predicted).all():
        raise ValueError(
            f"{type(model).__name__}.predict returned NaN or infinite values:"
            f" {np.count_nonzero(~np.isfinite(predicted))} of {predicted.size}."
        )
    return predicted


def _predict_probabilities(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return one probability column per class in `classes`; 0 for a class absent in training."""
    if not hasattr(model, "predict_proba"):
        return np.eye(len(classes))[np.searchsorted(classes, model.predict(X))]
    probabilities = np.zeros((len(X), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
    if not np.isfinite(probabilities).all():
        raise ValueError(
            f"{type(model).__name__}.predict_proba returned NaN or infinite values:"
            f" {np.count_nonzero(~np.isfinite(probabilities))} of {probabilities.size}."
        )
    return probabilities


@cache
def _describe_versions() -> str:
    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join(
        [f"skgraphmts {__version__}", f"Python {platform.python_version()}", *libraries]
    )


@cache
def _describe_processor() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):  # Only this file gives a useful name on Linux.
        name = (
            Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(":\t ")
        )
    return f"{name}, {platform.system()}, 1 thread of {cpu_count()}"


def _describe_hardware(model: Any) -> str:
    device = getattr(getattr(flatten_steps(model, fitted=True)[-1], "net_", None), "device", "cpu")
    if not str(device).startswith("cuda"):
        return _describe_processor()
    return f"{sys.modules['torch'].cuda.get_device_name(device)}, {_describe_processor()}"
