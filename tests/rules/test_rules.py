"""RuleClassifier."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skgraphmts import RuleClassifier, explain, load_dataset
from skgraphmts.data._info import SeriesInfo
from skgraphmts.rules._rounding import find_shortest_decimal
from skgraphmts.rules._rule import Condition, Rule, evaluate_rules, format_rules
from skgraphmts.rules._statistics import StatisticPlan
from skgraphmts.stats._scale import TrainingScale

from ..estimators import make_data_array

SFREQ = 10
INTERVAL_FUNCTIONS = {
    "mean": np.mean,
    "standard deviation": np.std,
    "minimum": np.min,
    "maximum": np.max,
    "trend": lambda x: np.polyfit(np.linspace(0, 1, len(x)), x, 1)[0],
    "mean absolute step": lambda x: np.abs(np.diff(x)).mean(),
}


def evaluate_condition_text(text, case):
    """Evaluate a printed condition on a dict of channels, without the package."""

    def to_points(seconds):
        return round(float(seconds) * SFREQ)

    def find_event_time(name, extreme):
        return case[name].argmax() if extreme == "highest" else case[name].argmin()

    def compare_level(name, direction, level):
        return case[name] > float(level) if direction == "above" else case[name] < float(level)

    event, level = r"(\w+) is (highest|lowest)", r"(\w+) (above|below) (\S+)"
    if m := re.fullmatch(rf"{event}, then (?:over (\S+) s later )?{event}", text):
        return find_event_time(m[4], m[5]) - find_event_time(m[1], m[2]) > to_points(m[3] or 0)
    if m := re.fullmatch(rf"{event} no later than (\S+) s after {event}", text):
        return find_event_time(m[1], m[2]) - find_event_time(m[4], m[5]) <= to_points(m[3])
    if m := re.fullmatch(rf"{event} (after|by) (\S+) s", text):
        return (find_event_time(m[1], m[2]) > to_points(m[4])) == (m[3] == "after")
    subject, direction, threshold, *span = re.fullmatch(
        r"the (.+) is (above|at most) (\S+)(?: s)?(?: from (\S+) s to (\S+) s)?", text
    ).groups()
    if m := re.fullmatch(rf"time with {level}(?: (?:while|and (\S+) s later) {level})?", subject):
        first, lag = compare_level(*m.groups()[:3]), to_points(m[4] or 0)
        second = compare_level(*m.groups()[4:]) if m[5] else first
        value, threshold = np.sum(first[: len(first) - lag] & second[lag:]), to_points(threshold)
    elif m := re.fullmatch(r"correlation of (\w+) with (\w+)", subject):
        value = np.corrcoef(case[m[1]], case[m[2]])[0, 1]
    elif m := re.fullmatch(r"RMS of (\w+) at (\S+)-(\S+) Hz", subject):
        x, (low, high) = case[m[1]], map(float, m.groups()[1:])
        hz = np.abs(np.fft.fftfreq(len(x), 1 / SFREQ)).round(9)
        inside = (hz >= low) & ((hz < high) | (high == SFREQ / 2))
        value = np.fft.ifft(np.fft.fft(x) * inside).real.std()
    else:
        function_name, name = subject.split(" of ")
        value = INTERVAL_FUNCTIONS[function_name](
            case[name][slice(*(time and to_points(time) for time in span))]
        )
    return (value > float(threshold)) == (direction == "above")


def test_printed_model_reproduces_the_predictions():
    X, y, X_test, _ = load_dataset("BasicMotions")
    model = RuleClassifier(12).fit(make_data_array(X, "abcdef", sfreq=SFREQ), y)
    totals = []
    for line in str(model).splitlines()[1:]:
        if m := re.fullmatch(r"\w+: start with (\S+)", line):
            totals.append(np.full(len(X_test), float(m[1])))
        elif m := re.fullmatch(r"  \+(\S+) if (.+) \(support.*\)", line):
            for i, case in enumerate(X_test):
                channels = dict(zip("abcdef", case, strict=True))
                totals[-1][i] += float(m[1]) * all(
                    evaluate_condition_text(c, channels) for c in m[2].split(", and ")
                )
    assert_allclose(np.transpose(totals), model.decision_function(X_test), atol=1e-6)
    assert_array_equal(model.classes_[np.argmax(totals, axis=0)], model.predict(X_test))
    assert (
        np.isclose(softmax(totals, axis=0).T, model.predict_proba(X_test)).all(axis=1).mean() > 0.8
    )
    assert model.rules_["rule"].is_unique


def test_condition_text_matches_its_evaluation(rng):
    X, info = rng.normal(size=(12, 2, 40)), SeriesInfo(sfreq=SFREQ)
    for statistic in list(StatisticPlan(40, TrainingScale.from_series(X), SFREQ))[::2]:
        is_integer = statistic.name in ("time", "order", "pattern")
        threshold = float(rng.integers(-3, 4)) if is_integer else round(rng.uniform(0, 1), 2)
        rule = Rule((Condition(statistic, bool(rng.integers(2)), threshold),), 0)
        text = format_rules([rule], "ab", info, 40)[0]
        expected = [evaluate_condition_text(text, dict(zip("ab", case, strict=True))) for case in X]
        assert evaluate_rules([rule], X)[:, 0].tolist() == expected, text


def make_pressure_cases(n_cases, rng):
    X = rng.normal(size=(n_cases, 3, 80)) + 150
    X[:, 1] += np.repeat(rng.uniform(-6, 10, (n_cases, 4)), 20, axis=1)
    labelled = make_data_array(X, ["flow", "pressure", "speed"], sfreq=1)
    return labelled.assign_coords(unit=("channel", ["l", "bar", "rpm"])), X[:, 1, 20:40].mean(
        1
    ) > 152


def test_synthetic_threshold_is_the_first_rule(rng):
    model, (X, y) = (
        RuleClassifier().fit(*make_pressure_cases(300, rng)),
        make_pressure_cases(200, rng),
    )
    pattern = r"the mean of pressure is (above|at most) (\S+) bar from 20 s to 40 s"
    first = model.rules_.iloc[0]
    direction, threshold = re.fullmatch(pattern, first["rule"]).groups()
    assert (direction == "above", float(threshold)) == (first["class"], pytest.approx(152, abs=0.5))
    assert len(model.rules_) <= 6
    assert min(first["precision"], model.score(X, y)) > 0.93
    explanation, case = explain(model, X), int(np.argmax(y == first["class"]))
    assert explanation.rules_of(case).loc[0, "rule"] == first["rule"]
    assert explanation.occurrences(case).query("rule == 0").iloc[0].tolist() == [
        0,
        "pressure",
        20,
        40,
    ]
    assert first["rule"] in explanation.plot_rules(case).get_legend().get_texts()[0].get_text()
    assert explanation.to_frame().index[0] == "pressure"


def make_ordered_events(n_cases, rng):
    X, t, times = (
        0.2 * rng.normal(size=(n_cases, 3, 100)),
        np.arange(100),
        rng.uniform(5, 95, (2, n_cases, 1)),
    )
    X[:, 0] += 3 * np.exp(-((t - times[0]) ** 2) / 8)
    X[:, 2] -= 3 * np.exp(-((t - times[1]) ** 2) / 8)
    return make_data_array(X, ["wrist", "knee", "hip"], sfreq=SFREQ), (times[0] < times[1])[:, 0]


def test_synthetic_event_order_is_the_first_rule(rng):
    model = RuleClassifier().fit(*make_ordered_events(200, rng))
    events = ["wrist is highest", "hip is lowest"]
    rule, label = model.rules_.loc[0, ["rule", "class"]]
    assert re.fullmatch(".+".join(events if label else events[::-1]), rule)
    assert model.score(*make_ordered_events(200, rng)) > 0.95


def test_noise_gives_few_rules_and_low_confidence(rng):
    model = RuleClassifier().fit(rng.normal(size=(100, 3, 30)), np.arange(100) % 2)
    assert len(model.rules_) <= 3
    assert model.predict_proba(rng.normal(size=(100, 3, 30))).max(axis=1).mean() < 0.65


@given(st.floats(-1e12, 1e12), st.floats(1e-3, 1e3))
def test_shortest_decimal_is_strictly_between_its_bounds(low, width):
    number = find_shortest_decimal(low, low + width)
    assert low < number < low + width
    assert width <= 1.01 or number % 0.5 == 0
