"""A scikit-learn pipeline whose steps need no names, and that carries labelled data."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.callback import with_callbacks
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_method_params, check_memory

from ..base._estimator import restore_on_error
from ..base._predictor import BasePredictor
from ..base._state import StatefulEstimator
from ..data._info import NO_INFO, SeriesInfo
from ..data._reading import is_labelled, split_labelled, split_lazily
from ..training._chunks import compute_prediction_chunk_size, predict_in_chunks
from ..training._full_dataset import read_training_stream
from ..training._sources import CaseStream
from ..utils._description import is_defined_in
from ._adapters import insert_adapters, supports_labelled_input
from ._memory import CodeAwareMemory
from ._runner import PipelineRunner
from ._structure import find_estimators, flatten_steps
from ._task_propagation import propagate_task

_PREDICTION_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def _is_case_independent(step: Any) -> bool:
    """Return whether `step` is known to treat cases independently. Custom functions are not."""
    if isinstance(step, StatefulEstimator):
        return not getattr(step, "depends_on_batch", False)
    if not is_defined_in(step, "sklearn") or hasattr(step, "func"):
        return False
    inner = find_estimators(step.get_params(deep=False))
    return all(_is_case_independent(member) for member in inner if hasattr(member, "fit"))


def _wrap_method(name: str) -> Any:
    """Wrap a method of scikit-learn's pipeline, so that other libraries' steps get plain arrays."""

    @wraps(getattr(pipeline.Pipeline, name))
    def call_method(self: "Pipeline", X: Any, *args: Any, **params: Any) -> Any:
        return self._call_method(name, X, *args, **params)

    def is_available(self: "Pipeline") -> Callable[..., Any]:
        return getattr(super(Pipeline, self), name)

    return call_method if name == "fit" else available_if(is_available)(call_method)


class Pipeline(StatefulEstimator, pipeline.Pipeline):
    """`sklearn.pipeline.Pipeline`, which also takes steps without names.

    Given a DataArray or MNE Epochs, it passes plain arrays to custom and third-party steps. The
    groups, and the sampling rate unless such a step changes the length, are still passed to the
    later steps.

    Parameters
    ----------
    steps : list of estimators or of (name, estimator)
        A step without a name gets its class's name in lower case, as in `make_pipeline`.
    transform_input : list of str, optional
        The names of metadata, such as a validation set, to transform along with ``X``.
    memory : str or joblib.Memory, optional
        A directory in which to cache the fitted transformers. Editing a custom function or class
        in a step invalidates its entries.
    verbose : bool, default=False
        Print the time that fitting each step takes.

    Examples
    --------
    >>> from skgraphmts import DETransformer, PCCAdjacency
    >>> list(Pipeline([DETransformer(), ("edges", PCCAdjacency())]).named_steps)
    ['detransformer', 'edges']
    """

    steps: list[tuple[str, Any]]

    fit, fit_transform, fit_predict = map(_wrap_method, ("fit", "fit_transform", "fit_predict"))
    transform, score, score_samples = map(_wrap_method, ("transform", "score", "score_samples"))
    predict, decision_function = map(_wrap_method, ("predict", "decision_function"))
    predict_proba, predict_log_proba = map(_wrap_method, ("predict_proba", "predict_log_proba"))

    @available_if(lambda self: hasattr(self.steps[-1][1], "embed"))
    def embed(self, X: Any) -> np.ndarray:
        """Return the representation that the final network has learned of each case."""
        return self._predict_in_chunks(
            lambda cases: self[-1].embed(self._transform_for_model(cases)), X
        )

    @available_if(lambda self: hasattr(self.steps[-1][1], "predict_interval"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return the final regressor's intervals, ``(n_cases, 2)`` for one target."""
        return self._predict_in_chunks(
            lambda cases: self[-1].predict_interval(self._transform_for_model(cases), coverage), X
        )

    def set_output(self, *, transform: str | None = None) -> Self:
        """Set the container of the steps that return tables, as in scikit-learn's pipeline."""
        # A step without set_output, such as aeon's, already has its default output.
        for _, _, step in self._iter():
            if hasattr(step, "set_output") or transform not in (None, "default"):
                pipeline.Pipeline([("step", step)]).set_output(transform=transform)
        return self

    def _transform_for_model(self, X: Any) -> Any:
        adapted, steps = self._adapt_steps(X, self.training_info)
        for _, step in steps[:-1]:
            adapted = adapted if isinstance(step, str | None) else step.transform(adapted)
        return adapted

    def _can_chunk(self, X: Any) -> bool:
        return compute_prediction_chunk_size(X) is not None and all(
            map(_is_case_independent, flatten_steps(self, fitted=True))
        )

    def _predict_in_chunks(self, predict: Callable[[Any], np.ndarray], X: Any) -> np.ndarray:
        return predict_in_chunks(predict, X) if self._can_chunk(X) else predict(X)

    def __setattr__(self, name: str, value: Any) -> None:
        # Naming the steps here serves both the constructor and set_params. A list that is fully
        # named is stored unchanged, which clone requires.
        if name == "steps" and isinstance(value, list | tuple):
            unnamed = [step for step in value if not isinstance(step, list | tuple)]
            if unnamed:
                named = iter(pipeline.make_pipeline(*unnamed).steps)
                value = [step if isinstance(step, list | tuple) else next(named) for step in value]
        super().__setattr__(name, value)

    def __getitem__(self, index: Any) -> Any:
        selection = super().__getitem__(index)
        if isinstance(index, slice) and not index.start and "_info" in vars(self):
            selection._info = self._info
        return selection

    def _call_method(self, name: str, X: Any, *args: Any, **params: Any) -> Any:
        if name.startswith("fit"):
            with propagate_task(self):
                return self._call_fit(name, X, *args, **params)
        if self._can_chunk(X):
            if name in _PREDICTION_METHODS and not (args or params):
                return predict_in_chunks(partial(self._call_fitted, name), X)
            if name == "score" and isinstance(self[-1], BasePredictor) and len(args) == 1:
                return self[-1].score_model(self, X, *args, **params)
        return self._call_fitted(name, X, *args, **params)

    def _adapt_steps(self, X: Any, fitted: SeriesInfo) -> tuple[Any, list[tuple[str, Any]]]:
        """Return the input and the steps to run, with conversions around other libraries' steps."""
        steps = (step for _, step in self.steps if not isinstance(step, str | None))
        if not is_labelled(X) or all(map(supports_labelled_input, steps)):
            return X, self.steps
        return insert_adapters(self.steps, *split_labelled(X, fitted, "Pipeline"))

    def _get_runner(self, steps: list[tuple[str, Any]], memory: Any = None) -> Any:
        if steps is self.steps and memory is None:
            return super()
        runner = PipelineRunner(**self.get_params(deep=False) | {"steps": steps, "memory": memory})
        runner.owner = self
        return runner

    @with_callbacks
    def _call_fit(self, name: str, X: Any, *args: Any, **params: Any) -> Any:
        memory = check_memory(self.memory)
        is_cached = getattr(memory, "location", True) is not None
        if name == "fit" and not is_cached and self._fit_in_chunks(X, *args, **params):
            return self
        info = split_lazily(X)[1]
        X, steps = self._adapt_steps(X, NO_INFO)
        runner = self._get_runner(steps, CodeAwareMemory(memory) if is_cached else None)
        result = getattr(runner, name)(X, *args, **params)
        self._store_info(info)
        return self if name == "fit" else result

    def _fit_in_chunks(self, X: Any, y: Any = None, **params: Any) -> bool:
        """Fit the transformers on a sample, and the model on a stream of transformed chunks.

        Returns False, without fitting, if `X` fits in memory or a step does not support chunks.
        """
        (name, model), steps = self.steps[-1], flatten_steps(self)
        can_stream = getattr(model, "feature_bytes", None) is not None and not self.transform_input
        is_native = all(isinstance(step, StatefulEstimator) for step in steps)
        if not (can_stream and is_native and all(map(_is_case_independent, steps))):
            return False
        routed_params = self._check_method_params(method="fit", props=params)
        model_params = routed_params[name]["fit"]
        if model_params.keys() - {"groups", "sample_weight"}:
            return False
        n_bytes = sum(getattr(step, "feature_bytes", 0) for step in steps)
        stream = CaseStream.open_if_large(X, n_bytes, get_tags(steps[0]).input_tags.allow_nan)
        if stream is None or isinstance(X, CaseStream):
            return False
        self._validate_params()
        context = self._init_callback_context(max_subtasks=len(self.steps))
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)
        sampled, dataset = read_training_stream(model.task.read_target, stream, y, **model_params)
        sample_params = self._check_method_params(
            method="fit", props=_check_method_params(stream.rows, params, sampled.input_indices)
        )
        with ExitStack() as rollback:  # An interrupted fit restores the state of every step.
            for step in steps:
                rollback.enter_context(restore_on_error(step))
            y_sample = dataset.sample.target.values
            sampled.load_and_apply(
                lambda X: self._fit(X, y_sample, sample_params, callback_ctx=context)
            )
            transformers = Pipeline([*self.steps[:-1], (name, "passthrough")])
            task = context.subcontext(task_name="fit-final-estimator")
            with task.propagate_callback_context(model):
                task.call_on_fit_task_begin(estimator=self, X=X, y=y)
                model.fit(stream.add_preprocessing(transformers.transform), y, **model_params)
                task.call_on_fit_task_end(estimator=self, X=X, y=y)
        self._store_info(stream.info)
        context.call_on_fit_task_end(estimator=self, X=X, y=y)
        return True

    def _store_info(self, info: SeriesInfo) -> None:
        self.__dict__.pop("_info", None)
        if info.is_labelled:
            self._info = info.drop_case_fields()

    def _call_fitted(self, name: str, X: Any, *args: Any, **params: Any) -> Any:
        adapted, steps = self._adapt_steps(X, self.training_info)
        return getattr(self._get_runner(steps), name)(adapted, *args, **params)
