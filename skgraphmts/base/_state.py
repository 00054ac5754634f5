"""The fitted state that an estimator declares, which is all that `skgraphmts.save` stores."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from ..data._info import NO_INFO, SeriesInfo


def declare_state(*public: str, **private: str) -> dict[str, str]:
    """Return the value of an estimator's ``_state``: each attribute by its name in saved files.

    Parameters
    ----------
    *public : str
        Public fitted attributes, which are stored under their own names.
    **private : str
        Private attributes by their names in files. The code may rename such an attribute freely.

    Examples
    --------
    >>> declare_state("coef_", seed="_seed")
    {'coef_': 'coef_', 'seed': '_seed'}
    """
    return {name: name for name in public} | private


class StatefulEstimator(BaseEstimator):
    """Base of every estimator that declares its fitted state in ``_state``, extending its bases'.

    Every other attribute that `fit` sets must be derived from that state by `_derive_attributes`.
    """

    _state: ClassVar[dict[str, str]] = declare_state(info="_info")
    _info: SeriesInfo

    @property
    def training_info(self) -> SeriesInfo:
        """The channel names, units and sampling rate that the training data provided."""
        return getattr(self, "_info", NO_INFO)

    @property
    def channel_names_in_(self) -> np.ndarray:
        """The channel names of the training data. Absent if the channels were unnamed."""
        if (names := self.training_info.channel_names) is None:
            raise AttributeError(
                f"{type(self).__name__} has no attribute channel_names_in_, because the training X"
                " had no channel names."
            )
        return np.array(names, dtype=object)

    @classmethod
    def declared_state(cls) -> dict[str, str]:
        """Return the name of each stored attribute by its name in saved files."""
        bases = reversed(cls.__mro__)
        return {k: v for base in bases for k, v in vars(base).get("_state", {}).items()}

    def stored_parameters(self) -> dict[str, Any]:
        """Return the parameters as they are to be saved."""
        return self.get_params(deep=False)

    def fitted_state(self) -> dict[str, Any]:
        """Return the declared fitted values by their names in saved files; empty before `fit`."""
        names = self.declared_state().items()
        return {key: getattr(self, name) for key, name in names if hasattr(self, name)}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Set the fitted attributes from `state`, a result of `fitted_state`."""
        names = self.declared_state()
        for key, value in state.items():
            setattr(self, names[key], value)
        if state:
            self._derive_attributes()

    def _derive_attributes(self) -> None:
        """Set the attributes that are computed from the declared state."""
