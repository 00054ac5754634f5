"""Time measurement and formatting."""

from statistics import median
from time import perf_counter

#: A call that takes longer is timed once, without a warm-up.
MAX_REPEATED_SECONDS = 4


def measure_seconds(function, min_total_seconds=0.4):
    """Return the median duration of `function()` after one warm-up call.

    Calls repeat until they have taken `min_total_seconds` in total.
    """
    durations = []
    while len(durations) < 2 or sum(durations[1:]) < min_total_seconds:
        start = perf_counter()
        function()
        durations.append(perf_counter() - start)
        if durations[0] > MAX_REPEATED_SECONDS:
            return durations[0]
    return median(durations[1:])


def format_number(value):
    """Format `value` with at least two significant digits."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}" if value < 0.995 else f"{value:.1f}"


def format_duration(seconds):
    return f"{format_number(seconds)} s" if seconds >= 1 else f"{format_number(seconds * 1e3)} ms"


def format_comparison(seconds, peer_seconds):
    """Return cells for both durations and the speedup. `peer_seconds` is None if skipped."""
    if peer_seconds is None:
        return format_duration(seconds), "", ""
    speedup = format_number(peer_seconds / seconds)
    return format_duration(seconds), format_duration(peer_seconds), speedup
