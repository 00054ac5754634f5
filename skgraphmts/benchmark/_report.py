"""The HTML report and the CSV tables of a results directory."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..utils._files import write_atomically
from . import _figures, _tables
from ._results import load_results

_FORMULA = re.compile(r"(^|[;\r\n])(\s*[=+@-])")


def _escape_formula(value: Any) -> Any:
    """Escape text that a spreadsheet would read as a formula, even if it splits cells at ";"."""
    return _FORMULA.sub(r"\1'\2", value) if isinstance(value, str) else value


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    with write_atomically(path) as file:
        # The byte order mark makes Excel read UTF-8.
        file.write(table.map(_escape_formula).to_csv(index=False).encode("utf-8-sig", "replace"))


def _make_long_table(summaries: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    return pd.concat(summaries, names=[name]).reset_index() if summaries else pd.DataFrame()


def _make_wide_table(summaries: dict[str, pd.DataFrame]) -> pd.DataFrame:
    layouts = {name: _tables.make_paper_layout(summary) for name, summary in summaries.items()}
    table = pd.concat(layouts, names=["datasets"])
    return table.set_axis([" ".join(pair) for pair in table.columns], axis=1).reset_index()


def _make_grid(summary: pd.DataFrame) -> dict[str, Any] | None:
    """Return the template's values for a table of nodes, edges and networks."""
    means = _tables.make_paper_layout(summary)
    if means.empty:
        return None
    networks = means.columns.get_level_values("network").value_counts(sort=False)
    return {
        "means": means,
        "deviations": _tables.make_paper_layout(summary, "deviation"),
        "networks": networks.to_dict(),
        "low": means.min(axis=None),
        "high": means.max(axis=None),
    }


def write_report(out: str | os.PathLike[str]) -> Path:
    """Write ``report.html`` and ``tables/*.csv`` into `out`; return the path of the report."""
    results, directory = load_results(out), Path(out).expanduser()
    runs = _tables.select_finished_runs(results)
    common = _tables.select_common_runs(runs)
    summary = _tables.summarize_runs(common)
    by_type = _tables.summarize_runs_by(common, "dataset_type")
    by_dataset = _tables.summarize_runs_by(runs, "dataset")
    effects, ranges = _tables.compute_factor_effects(common), _tables.compute_factor_ranges(common)

    (directory / "tables").mkdir(exist_ok=True)
    tables = {
        "runs": results,
        "models": summary.reset_index(),
        "by_type": _make_long_table(by_type, "dataset_type"),
        "by_dataset": _make_long_table(by_dataset, "dataset"),
        "variants": _make_wide_table({"all": summary} | by_type),
        "effects": effects,
        "factors": ranges,
    }
    for name, table in tables.items():
        _write_csv(directory / "tables" / f"{name}.csv", table)

    accuracies = _tables.make_score_matrix(common)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    splits = [
        set(zip(table["dataset"], table["resample"], strict=True)) for table in (runs, common)
    ]
    page = environment.get_template("report.html.jinja").render(
        runs=runs,
        datasets=common.groupby("dataset_type")["dataset"].unique().to_dict(),
        n_common=common["dataset"].nunique(),
        excluded_splits=sorted(splits[0] - splits[1]),
        failures=results[results["error"].notna()],
        summary=summary,
        by_type=by_type,
        by_dataset=by_dataset,
        effects=effects,
        ranges=ranges,
        time_figure=_figures.plot_score_against_time(summary),
        accuracies=accuracies,
        rank_figure=_figures.plot_mean_ranks(accuracies),
        max_ranked=_figures.MAX_RANKED,
        grid=_make_grid,
        main=_tables.get_main_score(results),
        is_present=pd.notna,
    )
    with write_atomically(directory / "report.html") as file:
        file.write(page.encode(errors="replace"))
    return directory / "report.html"
