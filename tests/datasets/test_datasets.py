import io
import json
import urllib.request
from pathlib import Path

import aeon.datasets
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgraphmts import load_dataset, make_coupled_channels


def write_splits(root, name):
    (root / name).mkdir(parents=True)
    for split, values in (("TRAIN", "1,2"), ("TEST", "3,4")):
        (root / name / f"{name}_{split}.ts").write_text(f"@classLabel true Up\n@data\n{values}:Up")


@pytest.mark.parametrize("name", ["BasicMotions", "JapaneseVowels"])
def test_bundled_data_equals_aeons(name):
    X_train, y_train, X_test, y_test = load_dataset(name)
    for split, X, y in (("train", X_train, y_train), ("test", X_test, y_test)):
        expected_X, expected_y = aeon.datasets.load_classification(name, split)
        assert_array_equal(np.hstack(X), np.hstack(expected_X))
        assert_array_equal(np.char.lower(y), expected_y)


def test_npz_before_ts_before_bundled(tmp_path):
    assert len(load_dataset("BasicMotions", tmp_path)[0]) == 40
    write_splits(tmp_path, "BasicMotions")
    dataset = load_dataset("BasicMotions", str(tmp_path))
    assert [array.tolist() for array in dataset] == [[[[1, 2]]], ["Up"], [[[3, 4]]], ["Up"]]
    np.savez(tmp_path / "BasicMotions.npz", X_train=1, y_train=2, X_test=3, y_test=4)
    assert load_dataset("BasicMotions", tmp_path) == (1, 2, 3, 4)


def test_download_happens_once_and_keeps_the_spelling(monkeypatch):
    calls = []

    def download_stub(name, split, extract_path):
        calls.append(name)
        write_splits(Path(extract_path), name)

    monkeypatch.setattr(aeon.datasets, "load_classification", download_stub)
    assert [load_dataset("Far")[1].tolist() for _ in range(2)] == [["Up"], ["Up"]]
    assert calls == ["Far"]


@pytest.fixture
def archive(monkeypatch):
    """Mock Zenodo. The returned list has the exceptions of the next TEST file transfers."""
    text = b"@classLabel true a b\n@data\n" + b"1,2:a\n3,4:b\n" * 20
    faults = []

    class Transfer(io.BytesIO):
        fault = None

        def read(self, size=-1):
            if not (chunk := super().read(size)) and self.fault:
                raise self.fault
            return chunk

    def open_url_stub(request, timeout):
        url = getattr(request, "full_url", request)
        if "/api/records/" in url:
            keys = ["Libras_TRAIN.ts", "Libras_TEST.ts"]
            files = [{"key": k, "size": len(text), "links": {"self": f"mock:{k}"}} for k in keys]
            return io.BytesIO(json.dumps({"files": files}).encode())
        if not (url.endswith("TEST.ts") and faults):
            return Transfer(text)
        transfer = Transfer(text[:-120])
        transfer.fault = faults.pop()
        return transfer

    monkeypatch.setattr(urllib.request, "urlopen", open_url_stub)
    monkeypatch.setattr("aeon.datasets._data_loaders.urlopen", open_url_stub)
    return faults


@pytest.mark.parametrize("fault", [None, ConnectionResetError(), KeyboardInterrupt()])
def test_an_interrupted_download_leaves_nothing_and_is_retried(fault, archive, tmp_path):
    archive.append(fault)
    with pytest.raises(KeyboardInterrupt if isinstance(fault, KeyboardInterrupt) else ValueError):
        load_dataset("Libras")
    assert not list((tmp_path / "aeon_data").iterdir())
    assert len(load_dataset("Libras")[2]) == 40


@pytest.mark.usefixtures("archive")
def test_a_corrupt_download_is_replaced(tmp_path):
    write_splits(tmp_path / "aeon_data", "Libras")
    (tmp_path / "aeon_data/Libras/Libras_TEST.ts").write_text("@classLabel true a\n@data\n1,")
    assert len(load_dataset("Libras")[2]) == 40


def test_versions_with_equal_lengths_or_no_missing_values(tmp_path):
    assert load_dataset("JapaneseVowels_eq")[0].shape[:2] == (270, 12)
    assert load_dataset("JapaneseVowels_eq_nmv")[0].shape[:2] == (270, 12)
    assert load_dataset("BasicMotions_nmv")[0].shape == (40, 6, 100)
    write_splits(tmp_path, "Gaps")
    (tmp_path / "Gaps/Gaps_TEST.ts").write_text("@classLabel true Up\n@data\n3,?,5:Up")
    for name, message in (("Gaps_nmv", "missing values"), ("Gaps_eq", "unequal length")):
        with pytest.raises(ValueError, match=message):
            load_dataset(name, tmp_path)
    for split in ("TRAIN", "TEST"):
        (tmp_path / f"Gaps/Gaps_nmv_{split}.ts").write_text("@classLabel true Up\n@data\n7,8:Up")
    assert load_dataset("Gaps_nmv", tmp_path)[2].tolist() == [[[7, 8]]]


def test_invalid_names_and_files_raise(tmp_path):
    with pytest.raises(ValueError, match="'Nowhere' could not be downloaded"):
        load_dataset("Nowhere")
    with pytest.raises(ValueError, match="existing directory"):
        load_dataset("BasicMotions", tmp_path / "typo")
    with pytest.raises(ValueError, match="dataset's name"):
        load_dataset("../BasicMotions")
    write_splits(tmp_path, "Half")
    (tmp_path / "Half" / "Half_TEST.ts").unlink()
    with pytest.raises(ValueError, match=r"Half_TEST\.ts is missing"):
        load_dataset("Half", tmp_path)
    np.savez(tmp_path / "Partial.npz", X_train=1)
    np.savez(tmp_path / "Pickled.npz", X_train=np.array([None]))
    (tmp_path / "Text.npz").write_text("not a zip")
    for name in ("Partial", "Pickled", "Text"):
        with pytest.raises(ValueError, match=rf"{name}\.npz must be"):
            load_dataset(name, tmp_path)


def test_coupled_channels_differ_only_in_one_correlation():
    X, y, pairs = make_coupled_channels(10, 4, 20_000, 5, return_pairs=True, random_state=0)
    assert np.bincount(y).tolist() == [2] * 5
    assert pairs.tolist() == [[0, 1], [2, 3], [0, 2], [0, 3], [1, 2]]
    for case, (i, j) in zip(X, pairs[y], strict=True):
        expected = np.eye(4)
        expected[i, j] = expected[j, i] = 0.7
        assert_allclose(np.cov(case), expected, atol=0.04)
    assert_array_equal(make_coupled_channels(10, 4, 20_000, 5, random_state=0)[0], X)
    with pytest.raises(ValueError, match="at most 3"):
        make_coupled_channels(n_channels=3)
