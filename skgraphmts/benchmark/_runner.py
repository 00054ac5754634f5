"""`run_benchmark`, and the checks of its arguments."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from ..ensemble._recipes import RECIPES
from ..utils._parameters import check_choice, check_flag, check_integer, check_n_jobs, check_real
from ._cluster import ClusterPool
from ._datasets import resolve_datasets
from ._files import encode_directory_name
from ._local import LocalPool
from ._lock import lock_directory
from ._models import resolve_benchmark_task, resolve_models
from ._result_index import ResultIndex
from ._results import make_results_table
from ._schedule import execute_runs
from ._study import Study


def run_benchmark(
    estimators: Any,
    datasets: Any,
    out: str | os.PathLike[str],
    *,
    data_dir: str | os.PathLike[str] | None = None,
    task: str | None = None,
    recipe: str = "default",
    seeds: Iterable[int] | None = None,
    resamples: int = 1,
    cv: Any = None,
    sfreq: float | Mapping[str, float] | None = None,
    n_jobs: int | None = None,
    device: str = "auto",
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Fit and test every model on every dataset, and store a file for each run.

    Runs with a result in `out` are skipped, so a second call resumes where the first stopped.
    A run that fails is logged and recorded in `out`, and the remaining runs continue. Each run has
    one thread, so its result does not depend on `n_jobs` or `scheduler`.

    Parameters
    ----------
    estimators : list of str or of estimators, or dict of estimators by name
        A name is ``NODES-EDGES-NETWORK`` with the keys of `make_graph_pipeline`, "paper60" for
        the 60 variants, "auto", "ztime", or the class name of an aeon classifier or regressor.
    datasets : list of str, or dict by name
        Names for `load_dataset`; or a dict of ``(X, y)``, ``(X, y, groups)``,
        ``(X_train, y_train, X_test, y_test)`` or results of `from_frame` and `sliding_windows`.
    out : path
        The output directory.
    data_dir : path, optional
        The directory of the named datasets, as in `load_dataset`.
    task : {"classification", "regression"}, optional
        By default, regression if any model is a regressor. An output directory contains the
        results of only one task.
    recipe : {"default", "paper"}, default="default"
        The settings of the graph pipelines that are given by name; see `make_graph_pipeline`.
    seeds : list of int, optional
        Repeat each run once per seed, which sets every ``random_state`` in the model. By default
        there is one run, seeded with the resample index unless the estimator has a seed.
    resamples : int, default=1
        Resample 0 is the dataset's original split, and higher indices are tsml-eval's stratified
        resamples.
    cv : int or splitter, optional
        The cross-validation over all cases; each split counts as a resample. Data without a test
        set gets 5 stratified folds by default. An integer never splits a group, neither here nor
        as the ``cv`` of a search within a model. Groups are also passed to every classifier and
        splitter within a model.
    sfreq : float or dict by dataset, optional
        The sampling rate, for pipelines given by name. The rates of the UEA datasets are built in.
    n_jobs : int, optional
        The number of processes; -1 uses all cores.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
        The training device. Without an index N, workers are distributed over the GPUs.
    scheduler : str or distributed.Client, optional
        The address of a Dask scheduler, whose workers execute the runs.
    overwrite : bool, default=False
        Repeat the runs with a result in `out`, and replace any results that were stored under
        the same names for other parameters, code or data. Old results are kept until a new
        run has succeeded, and are then moved to ``out/.replaced``.
    progress : bool, default=True
        Show a progress bar with the remaining time.

    Returns
    -------
    pandas.DataFrame
        The rows of `load_results` for the requested runs. Failed runs have an ``error``.

    Raises
    ------
    ValueError
        Before any run, if another benchmark is running in `out`, or if `out` has results of the
        same names with other parameters, code or data and `overwrite` is False.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as out:
    ...     results = run_benchmark(["auto"], ["BasicMotions"], out, progress=False)
    >>> results[["model", "dataset", "accuracy"]]
      model       dataset  accuracy
    0  auto  BasicMotions       1.0
    """
    check_choice("recipe", recipe, RECIPES)
    check_integer("resamples", resamples)
    check_n_jobs(n_jobs)
    check_flag("overwrite", overwrite)
    _check_device(device, is_local=scheduler is None)
    task = resolve_benchmark_task(estimators, task)
    models = resolve_models(estimators, recipe, task)
    sources = resolve_datasets(datasets, data_dir, sfreq, task)
    for source in sources:
        check_real("sfreq", source.sfreq, brackets="()", optional=True)
    _check_names("models", [model.name for model in models])
    _check_names("datasets", [source.name for source in sources])
    if cv is not None and resamples != 1:
        raise ValueError(
            f"Pass either resamples or cv, not both; got resamples={resamples} and cv of type"
            f" {type(cv).__name__}. To repeat folds, use RepeatedStratifiedKFold as cv."
        )
    if isinstance(cv, str | float):
        raise TypeError(
            f"cv must be a number of folds, a splitter or a list of splits, got {cv!r}."
        )
    if isinstance(cv, Iterator):
        cv = list(cv)

    directory, seeds = Path(out).expanduser(), _check_seeds(seeds)
    with lock_directory(directory):
        study = Study(
            directory, ResultIndex(directory, overwrite, task), models, seeds, resamples, cv, device
        )
        study.plan_runs(sources)
        _run_pending(study, n_jobs, scheduler, progress)
    return make_results_table(study.rows)


def _run_pending(study: Study, n_jobs: int | None, scheduler: Any, progress: bool) -> None:
    n_pending = sum(len(plan.pending) for plan in study.plans)
    if n_pending:
        n_done = len(study.rows)
        pool = LocalPool(n_jobs) if scheduler is None else ClusterPool(scheduler)
        # Runs differ widely in duration, so the remaining time is estimated from the overall mean.
        bar = tqdm(
            initial=n_done, total=n_done + n_pending, unit="run", smoothing=0, disable=not progress
        )
        with closing(pool), bar, logging_redirect_tqdm():
            for run, outcome in execute_runs(study.iter_pending_runs(), pool):
                study.record_run(run, outcome)
                bar.update()


def _check_device(device: str, is_local: bool) -> None:
    if device not in ("auto", "cpu"):
        from ..gnn._device import resolve_device

        resolve_device(device, fall_back=not is_local)


def _check_seeds(seeds: Any) -> list[Any]:
    if seeds is None:
        return [None]
    seed_list = list(seeds) if np.iterable(seeds) else [seeds]
    for seed in seed_list or [seed_list]:
        check_integer("Each of seeds", seed, 0)
        check_real("Each of seeds", seed, 0, 2**32)
    return list(dict.fromkeys(map(int, seed_list)))


def _check_names(category: str, names: list[str]) -> None:
    # Some file systems ignore case.
    directory_names = [encode_directory_name(name).lower() for name in names]
    for name, directory_name in zip(names, directory_names, strict=True):
        if directory_names.count(directory_name) > 1:
            raise ValueError(
                f"Two {category} are named {name!r}, ignoring case. Pass a dict with distinct"
                " names."
            )
