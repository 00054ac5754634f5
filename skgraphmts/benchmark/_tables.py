"""The report's tables, from the rows of `load_results`."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd
from scipy import stats

from ..ensemble._recipes import PAPER_KEYS
from ._results import SCORES

FACTORS = ["nodes", "edges", "network"]

_SPLIT = ["dataset", "resample"]
_NO_SEED = -1


def get_score_names(table: pd.DataFrame) -> list[str]:
    """Return the columns of the scores of a table's task."""
    task_scores = [names for names in SCORES.values() if names[0] in table]
    if len(task_scores) > 1:
        raise ValueError(
            "The output directory out contains classification and regression results, but a report"
            " supports only one task. Move the results of one task to another directory."
        )
    return task_scores[0]


def get_main_score(table: pd.DataFrame) -> str:
    """Return the column by which models are ranked: accuracy or R²."""
    return get_score_names(table)[0]


def select_finished_runs(results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `results` with scores, with `seconds` and no missing seed or type."""
    runs = results[results[get_main_score(results)].notna()]
    # A run without a seed used its resample index, so it duplicates a run with that seed.
    effective = runs.assign(seed=runs["seed"].fillna(runs["resample"]))
    runs = runs[
        runs["seed"].notna() | ~effective.duplicated(["model", *_SPLIT, "seed"], keep=False)
    ]
    return runs.assign(
        seed=runs["seed"].fillna(_NO_SEED),
        seconds=runs["fit_time"] + runs["predict_time"],
        dataset_type=runs["dataset_type"].astype(object).fillna("unknown"),
    )


def select_common_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs on the splits that every model has finished, which are comparable."""
    return runs[runs.groupby(_SPLIT)["model"].transform("nunique") == runs["model"].nunique()]


def _average_over_datasets(runs: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Average over seeds, then resamples, then datasets, so that each dataset counts once."""
    means = runs.groupby(by + _SPLIT)[[*get_score_names(runs), "seconds"]].mean()
    return means.groupby([*by, "dataset"]).mean().groupby(by).mean()


def summarize_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each model's means by descending score, and the main score's std over seeds.

    Only seeds that have all of a model's splits count towards its deviation.
    """
    n_splits = runs.drop_duplicates(["model", *_SPLIT])["model"].value_counts()
    n_runs = runs.groupby(["model", "seed"])["model"].transform("size")
    complete = runs[n_runs == runs["model"].map(n_splits)]
    seeds = _average_over_datasets(complete, ["model", "seed"])[get_main_score(runs)].groupby(
        "model"
    )
    table = _average_over_datasets(runs, ["model"])
    table.insert(1, "deviation", seeds.std())
    table.insert(2, "n_seeds", seeds.size().reindex(table.index, fill_value=0))
    table = table.join(runs.groupby("model")[FACTORS].first())
    return table.sort_values(get_main_score(runs), ascending=False, kind="stable")


def summarize_runs_by(runs: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    """Return `summarize_runs` for each dataset, or each type of dataset."""
    return {str(value): summarize_runs(group) for value, group in runs.groupby(column)}


def sort_in_paper_order(levels: Iterable[str]) -> list[str]:
    """Sort distinct keys in the order of the paper's tables, followed by any others."""
    paper_keys = [key for keys in PAPER_KEYS.values() for key in keys]
    present = set(levels)
    return [key for key in paper_keys if key in present] + sorted(present.difference(paper_keys))


def make_paper_layout(summary: pd.DataFrame, column: str | None = None) -> pd.DataFrame:
    """Arrange the graph pipelines with edges as rows, and networks and nodes as columns."""
    variants = summary.dropna(subset=FACTORS)
    table = variants.pivot(
        index="edges", columns=["network", "nodes"], values=column or get_main_score(summary)
    )
    order = [sort_in_paper_order(variants[factor]) for factor in ("network", "nodes")]
    columns = [pair for pair in pd.MultiIndex.from_product(order) if pair in table.columns]
    return table.loc[sort_in_paper_order(table.index), columns]


def _iter_level_means(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """Yield each factor, its levels' scores by dataset, and the number of variants in each.

    A combination of the other two factors counts only if it was run with every level.
    """
    by_split = runs.groupby([*FACTORS, *_SPLIT])[get_main_score(runs)].mean()
    scores = by_split.groupby([*FACTORS, "dataset"]).mean()
    for factor in FACTORS if len(scores) else ():
        paired = scores.unstack(factor).dropna()
        if len(paired) and len(paired.columns) > 1:
            means = paired.groupby("dataset").mean()[sort_in_paper_order(paired.columns)]
            yield factor, means, len(paired) // len(means)


def _compute_margin(values: pd.Series, n_comparisons: int = 1) -> float:
    """Return the half-width of the 95% t-interval of the mean of `values`; NaN for one value."""
    return stats.t.ppf(1 - 0.025 / n_comparisons, len(values) - 1) * values.sem()


def compute_factor_effects(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each level's mean score, and its difference from the mean over the factor's levels.

    The margin is the half-width of a 95% interval of the effect, with the datasets as the sample.
    """
    rows = []
    for factor, means, n_variants in _iter_level_means(runs):
        for level, effects in means.sub(means.mean(axis=1), axis=0).items():
            score = means[level].mean()
            rows.append(
                (factor, level, score, effects.mean(), n_variants, _compute_margin(effects))
            )
    columns = ["factor", "level", get_main_score(runs), "effect", "n_variants", "margin"]
    return pd.DataFrame(rows, columns=columns)


def compute_factor_ranges(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each factor's range of level scores (max minus min), in descending order.

    The two extreme levels are selected among all pairs of levels, so the margin has the Bonferroni
    correction.
    """
    rows = []
    for factor, means, _ in _iter_level_means(runs):
        order = means.mean().sort_values(kind="stable").index
        leads, n_pairs = means[order[-1]] - means[order[0]], math.comb(len(order), 2)
        rows.append((factor, order[-1], order[0], leads.mean(), _compute_margin(leads, n_pairs)))
    table = pd.DataFrame(rows, columns=["factor", "best", "worst", "lead", "margin"])
    return table.sort_values("lead", ascending=False, kind="stable")


def make_score_matrix(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the mean scores, with datasets as rows and models as columns."""
    by_split = runs.groupby(["model", *_SPLIT])[get_main_score(runs)].mean()
    return by_split.groupby(["dataset", "model"]).mean().unstack()
