"""scikit-learn estimators that classify multivariate time series."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that nobody
# waits for torch who does not train a network.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.5.0"
