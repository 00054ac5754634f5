"""File objects, and the temporary files of `save`."""

import gzip
import io
import subprocess
import sys
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from skgraphmts import GraphRidgeClassifier, load, save
from skgraphmts.utils import _files
from skgraphmts.utils._files import write_atomically

KILLED_WRITER = """
import os, pathlib, runpy, sys
with runpy.run_path(sys.argv[1])["write_atomically"](pathlib.Path(sys.argv[2])):
    os._exit(9)
"""


@pytest.mark.parametrize("open_file", [open, gzip.open])
def test_file_objects_round_trip(open_file, data, tmp_path):
    model = GraphRidgeClassifier().fit(*data)
    with open_file(tmp_path / "model", "wb") as file:
        save(model, file)
        assert not file.closed
    with open_file(tmp_path / "model", "rb") as file:
        assert_array_equal(load(file).predict_proba(data[0]), model.predict_proba(data[0]))
        assert not file.closed


def test_unseekable_streams_round_trip():
    buffer = io.BytesIO()
    save(GraphRidgeClassifier(n_hops=2), SimpleNamespace(write=buffer.write))
    assert load(SimpleNamespace(read=buffer.getvalue)).n_hops == 2


def test_invalid_file_objects_raise():
    with pytest.raises(TypeError, match=r"open\(filename, 'wb'\)"):
        save(GraphRidgeClassifier(), io.StringIO())
    with pytest.raises(TypeError, match=r"io\.BytesIO"):
        load(b"PK")
    with pytest.raises(ValueError, match="The file object is not a model"):
        load(io.BytesIO(b"PK"))


def test_save_removes_only_temporary_files_of_dead_writers(tmp_path):
    path, unrelated = tmp_path / "model[1]", tmp_path / ".model[1].notes.tmp"
    unrelated.touch()
    subprocess.run([sys.executable, "-c", KILLED_WRITER, _files.__file__, path])
    assert len(list(tmp_path.iterdir())) == 2
    with write_atomically(path) as live_writer:
        save(GraphRidgeClassifier(), path)
        live_writer.write(b"last")
    assert set(tmp_path.iterdir()) == {path, unrelated}
    assert path.read_bytes() == b"last"
