"""The allowlist of classes and functions that a model file may reference, and their stored names.

Loading imports and instantiates nothing else, except what skops trusts inside a compiled object.
"""

import re
import sys
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_PACKAGE = "skgraphmts"

#: The module and class of each component of fitted models. The keys are stored in files, and must
#: never change.
_PARTS = {
    "Alphabet": ("ztime._alphabet", "Alphabet"),
    "ElasticKernel": ("heads._elastic", "ElasticKernel"),
    "Forest": ("heads._forest", "Forest"),
    "GraphLayout": ("data._metadata", "GraphLayout"),
    "LayerFacts": ("data._metadata", "LayerMetadata"),
    "LinearTrend": ("stats._trend", "LinearTrend"),
    "PairCounts": ("ztime._counts", "PairCounts"),
    "Residuals": ("uncertainty._intervals", "Residuals"),
    "Segment": ("data._segment_batch", "Segment"),
    "SeriesInfo": ("data._info", "SeriesInfo"),
    "SeriesKFold": ("training._kfold", "SeriesKFold"),
    "TargetScale": ("training._continuous_target", "TargetScale"),
    "TrainingProfile": ("uncertainty._profile", "TrainingProfile"),
    "TrainingScale": ("stats._scale", "TrainingScale"),
    "View": ("heads._view", "View"),
}

# The libraries whose estimators a file may contain, and the modules of their helper classes.
# SciPy's distributions are excluded, since their state contains source code.
_INSTANCE_NAMES = re.compile(
    r"(sklearn|aeon|skorch\.callbacks)\.(?!.*(test|deep_learning|externals)).*"
)
_HELPER_MODULES = re.compile(
    r"sklearn\.(model_selection\._split|metrics\._(scorer|dist_metrics)|calibration|tree\._tree"
    r"|utils\._metadata_requests|_loss\.\w+|neighbors\._(kd|ball)_tree|gaussian_process\.kernels"
    r"|ensemble\._hist_gradient_boosting\.predictor)"
    r"|skorch\.callbacks\.(training|lr_scheduler|regularization|logging|scoring)"
)
# Classes that are valid parameter values, and pure functions.
_CLASS_NAMES = re.compile(
    r"torch\.optim\.(lr_scheduler\.)?\w+|torch_geometric\.nn\.(conv|dense|pool|aggr)\.\w+"
    r"|torch\.nn\.\w+Loss|numpy\.(u?int|float)\d+|builtins\.(int|float|bool)"
)
_FUNCTION_NAMES = re.compile(
    r"sklearn\.(metrics|feature_selection)\.(pairwise\.)?\w+"
    r"|numpy\.(nan)?(mean|median|std|var|min|max|sum|ptp|quantile|percentile|sort|diff|corrcoef|cov)"
    r"|scipy\.stats\.(skew|kurtosis|iqr|median_abs_deviation|zscore)"
)


def _find_public_path(obj: Any) -> str:
    """Return the shortest dotted name under which a library exports `obj`."""
    segments, name = str(obj.__module__).split("."), obj.__qualname__
    paths = [".".join(segments[:i]) for i in range(min(2, len(segments)), len(segments) + 1)]
    if segments[0] == "torch_geometric":
        paths = paths[1:]
    exporting_paths = (path for path in paths if getattr(sys.modules.get(path), name, None) is obj)
    return f"{next(exporting_paths, obj.__module__)}.{name}"


def get_stored_name(obj: Any, *, for_instance: bool) -> str | None:
    """Return the stored name of the class or function `obj`, or None if it is not allowed."""
    if isinstance(obj, np.ufunc):
        name = f"numpy.{obj.__name__}"
    elif not (hasattr(obj, "__qualname__") and hasattr(obj, "__module__")):
        return None
    elif str(obj.__module__).startswith(f"{_PACKAGE}."):
        location = obj.__module__.removeprefix(f"{_PACKAGE}."), obj.__qualname__
        name = next((key for key in _PARTS if _PARTS[key] == location), obj.__qualname__)
    else:
        name = _find_public_path(obj)
    return name if resolve_name(name, for_instance=for_instance) is obj else None


def resolve_name(name: str, *, for_instance: bool) -> Any:
    """Return the class or function with the stored `name`, or None if it is not allowed.

    With `for_instance`, the class is to be instantiated; otherwise it is a parameter's value.
    """
    module, _, attribute = name.rpartition(".")
    if not module:
        return _resolve_builtin_name(name) if for_instance else None
    patterns = [_INSTANCE_NAMES] if for_instance else [_CLASS_NAMES, _FUNCTION_NAMES]
    if "__" in name or not (module == "numpy" or any(p.fullmatch(name) for p in patterns)):
        return None
    try:
        obj = getattr(import_module(module), attribute)
    except ModuleNotFoundError as error:
        if "." not in str(error.name):  # The library is not installed, which `load` reports.
            raise
        return None
    except (AttributeError, ImportError):
        return None
    if isinstance(obj, np.ufunc):
        return None if for_instance else obj
    # A module's attributes include its imports, possibly under an alias.
    is_defined_here = f"{getattr(obj, '__module__', '')}.".startswith(f"{module}.")
    if not (is_defined_here and getattr(obj, "__name__", None) == attribute):
        return None
    if not for_instance:
        return (
            obj
            if (_CLASS_NAMES if isinstance(obj, type) else _FUNCTION_NAMES).fullmatch(name)
            else None
        )
    if not isinstance(obj, type) or attribute == "LoadInitState":  # LoadInitState reads pickles.
        return None
    return (
        obj if issubclass(obj, BaseEstimator) or _HELPER_MODULES.fullmatch(obj.__module__) else None
    )


def _resolve_builtin_name(name: str) -> type | None:
    if name in _PARTS:
        module, attribute = _PARTS[name]
        return getattr(import_module(f"{_PACKAGE}.{module}"), attribute)
    package = import_module(_PACKAGE)
    obj = getattr(package, name) if name in package.__all__ else None
    return obj if isinstance(obj, type) and issubclass(obj, BaseEstimator) else None
