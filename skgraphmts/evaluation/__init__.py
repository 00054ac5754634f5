"""Cross-validated studies, with intervals and permutation tests."""

from ._classification import Evaluation
from ._comparison import Comparison
from ._regression import RegressionEvaluation

__all__ = ["Comparison", "Evaluation", "RegressionEvaluation"]
