"""Settings for the examples in the docstrings and the manual, and for the tests.

Heavy libraries are imported in the fixtures, so that the xdist controller does not load them
before it starts the workers.
"""

import os
import socket
import sys

import pytest

os.environ["MPLBACKEND"] = "agg"


def pytest_configure(config):
    """Give each xdist worker a contiguous range of tests. ``addopts`` would require xdist.

    With the default scheduler, both workers fit each module's fixtures, and both compile a kernel
    before either has written it to the disk cache.
    """
    if config.getoption("dist", None) == "load":
        config.option.dist = "worksteal"


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Use one thread, because the inputs are small and busy-waiting threads slow other workers."""
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def sandbox(request, monkeypatch, tmp_path_factory):
    """Block remote hosts, run doctests in an empty directory, and close all figures afterwards."""
    resolve_address = socket.getaddrinfo

    def resolve_loopback_only(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost"), f"A test tried to resolve the host {host}."
        return resolve_address(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    # Requesting `tmp_path` for every test would list all earlier tests' directories each time.
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    has_tmp_path = "tmp_path" in request.fixturenames
    directory = (
        request.getfixturevalue("tmp_path") if has_tmp_path else tmp_path_factory.getbasetemp()
    )
    monkeypatch.setenv("AEON_DATA", str(directory / "aeon_data"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
