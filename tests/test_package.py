import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skgraphmts
from skgraphmts.cli import main


def test_heavy_libraries_load_on_first_use():
    script = """
import sys, skgraphmts as s
assert not {"sklearn", "numba"} & set(sys.modules)
s.Pipeline([s.DETransformer(), s.PCCAdjacency()]).fit_transform(s.load_dataset("BasicMotions")[0])
X, y, _, _ = s.load_dataset("BasicMotions")
steps = [s.DSTSegmenter(2, s.ECSSelector()), s.FDSReducer(), s.ZTimeTransformer()]
s.Pipeline([s.ECPSelector(), *steps, s.WideRidgeClassifier()]).fit(X, y).predict(X)
s.explain(s.ZTimeClassifier(10, n_segments=1).fit(X, y), X).patterns_of(0)
s.explain(s.AutoGraphClassifier().fit(X, y), X)
s.make_graph_pipeline("hjorth", "plv", "ridge").fit(X, y)
assert not {"torch", "aeon", "matplotlib"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_demo(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    accuracies = [float(number) for number in re.findall(r" (\d\.\d{3}) ", text)]
    assert len(accuracies) == 3
    assert min(accuracies) >= 0.9
    assert text.count("than usual") == 8
    assert (tmp_path / "skgraphmts-demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_manuals_benchmark_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = (ROOT / "docs" / "studies.md").read_text().split("```sh\n")[1].split("```")[0]
    assert [main(line.split()[1:]) for line in block.splitlines()] == [0, 0]
    assert "Critical difference" in (tmp_path / "results" / "report.html").read_text()


def test_invalid_device_prints_a_one_line_error(capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["demo", "--device", "abacus"])
    assert capsys.readouterr().err.startswith("skgraphmts: error: device must be")


ROOT = Path(__file__).parents[1]
ORDER = [
    "utils",
    "data",
    "stats",
    "training",
    "uncertainty",
    "base",
    "io",
    "datasets",
    "preprocessing",
    "nodes",
    "edges",
    "selection",
    "heads",
    "ztime",
    "rules",
    "nn",
    "gnn",
    "compose",
    "ensemble",
    "storage",
    "plotting",
    "inspection",
    "inference",
    "evaluation",
    "benchmark",
    "_demo",
    "cli",
    "__main__",
]


def iter_imports(path):
    """Yield the dotted name of everything that a module imports, also within functions."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_packages_follow_the_import_order():
    for path in (ROOT / "skgraphmts").rglob("*.py"):
        package = path.relative_to(ROOT / "skgraphmts").parts[0].removesuffix(".py")
        if package == "__init__":
            continue
        names = [name.split(".") for name in iter_imports(path)]
        allowed = {*ORDER[: ORDER.index(package) + 1], "__version__"}
        allowed |= set(skgraphmts.__all__) if package == "_demo" else set()
        assert {name[1] for name in names if name[0] == "skgraphmts"} <= allowed, path
        assert {"nn": "sklearn", "heads": "torch"}.get(package) not in {name[0] for name in names}


def test_the_reference_lists_every_public_name():
    listed = set((ROOT / "docs" / "reference.rst").read_text().split())
    figures = {f"plotting.{name}" for name in skgraphmts.plotting.__all__}
    assert (set(skgraphmts.__all__) - {"plotting"}) | figures <= listed
