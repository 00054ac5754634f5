import importlib
import sys

import numba
import pytest

KERNEL_SOURCE = """
from skgraphmts.utils._kernel import compile_kernel
{imports}
@compile_kernel()
def compute(x):
    return {expression}
"""


@pytest.fixture
def kernel_package(tmp_path, monkeypatch):
    """An importable package whose modules are never cached as bytecode."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "kernels").mkdir()
    return tmp_path / "kernels"


def write_kernel(path, expression, imports=""):
    path.write_text(KERNEL_SOURCE.format(imports=imports, expression=expression))


def run_fresh_kernel():
    """Import the package as a new process would; return the result and the cache hit count."""
    importlib.invalidate_caches()
    try:
        compute = importlib.import_module("kernels.caller").compute
        return compute(1), compute.stats.cache_hits.total()
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "kernels"]:
            del sys.modules[name]


def test_kernels_run_without_a_writable_cache_directory(kernel_package, tmp_path, monkeypatch):
    # Permissions do not restrict root, so a regular file occupies the path of each cache directory.
    (kernel_package / "__pycache__").touch()
    (tmp_path / "home").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    write_kernel(kernel_package / "caller.py", "x + 1")
    assert run_fresh_kernel() == run_fresh_kernel() == (2, 0)
    assert not list(tmp_path.rglob("*.nbi"))


def test_cache_is_invalidated_only_by_transitive_dependencies(kernel_package):
    constants = kernel_package / "constants.py"
    constants.write_text("OFFSET = 100")
    write_kernel(kernel_package / "leaf.py", "x + 1")
    write_kernel(kernel_package / "middle.py", "leaf.compute(x)", "from . import leaf")
    imports = "from .constants import OFFSET\nfrom .middle import compute as callee"
    write_kernel(kernel_package / "caller.py", "callee(x) + OFFSET", imports)
    assert run_fresh_kernel() == (102, 0)
    constants.write_text("OFFSET = 100\nUNUSED = 1")
    assert run_fresh_kernel() == (102, 1)
    write_kernel(kernel_package / "leaf.py", "x + 20")
    assert run_fresh_kernel() == (121, 0)
    constants.write_text("OFFSET = 300")
    assert run_fresh_kernel() == (321, 0)
