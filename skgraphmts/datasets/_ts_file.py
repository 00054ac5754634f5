"""The ``.ts`` text format of the UEA and UCR archives."""

import math
import os
import re
from array import array
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from ._ts_header import Header

_STAMPED_VALUE = re.compile(r"\(([^()]*),([^(),]*)\)")
_CHANNEL_END = re.compile(r"(?<=\))\s*:")
# Values per call of np.loadtxt. This amortises the call and is independent of working_memory.
_BATCH_VALUES = 2**13


def _split_label(line: str, header: Header) -> tuple[str, str | float]:
    values, colon, label = line.rpartition(":")
    label = label.strip()
    if not colon or not label or ("," in label and not header.classes):
        raise ValueError(
            f"the case does not end in ':' and a label: the line ends in {line[-30:]!r}. Check"
            " whether the line is truncated."
        )
    if header.regression:
        return values, _parse_target(label)
    if not label.isprintable():
        raise ValueError(f"the label {label!r} is not readable text. Save the file as UTF-8.")
    return values, header.normalize_label(label)


def _parse_target(target: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(target)):
            return number
    raise ValueError(
        f"the target {target[:30]!r} is missing or not a number, although the file has"
        " '@targetLabel true'. Provide a value or remove the case; for classes, declare"
        " '@classLabel true'."
    )


def _drop_timestamps(text: str) -> list[str]:
    """Return each channel's values, after checking that the time stamps are equal and sorted."""
    channels, stamps = [], []
    for channel in _CHANNEL_END.split(text):
        pairs = _STAMPED_VALUE.findall(channel)
        if not pairs or _STAMPED_VALUE.sub("", channel).strip(", \t"):
            raise ValueError(
                "with '@timeStamps true', every value must be written (time,value), got"
                f" {channel[:30]!r}."
            )
        stamps.append([stamp.strip() for stamp, _ in pairs])
        channels.append(",".join(value for _, value in pairs))
    if any(other != stamps[0] for other in stamps):
        raise ValueError(
            "the channels have different time stamps: channel"
            f" {[other == stamps[0] for other in stamps].index(False)} differs from channel 0."
            " Write '?' for missing values."
        )
    try:
        times = [float(stamp) for stamp in stamps[0]]
    except ValueError:
        times = [_parse_seconds(stamp) for stamp in stamps[0]]
    if any(later < earlier for earlier, later in pairwise(times)):
        raise ValueError(
            f"the time stamps are out of order at time point {np.argmax(np.diff(times) < 0) + 1}."
            " Sort the values by time."
        )
    return channels


def _parse_seconds(stamp: str) -> float:
    try:
        parsed = datetime.fromisoformat(stamp)
    except ValueError:
        raise ValueError(f"the time stamp {stamp!r} must be a number or an ISO date.") from None
    return (parsed - datetime(1970, 1, 1, tzinfo=parsed.tzinfo and UTC)).total_seconds()


def _parse_channels(channels: list[str]) -> np.ndarray:
    if all(channel.strip() for channel in channels):
        try:
            return np.loadtxt(channels, delimiter=",", comments=None, ndmin=2)
        except ValueError:
            pass
    for i, channel in enumerate(channels):
        for value in channel.split(","):
            try:
                float(value)
            except ValueError:
                raise ValueError(
                    f"channel {i} contains {value.strip()[:30]!r}, which is not a number. Write '?'"
                    " for a missing value; if this is a label, declare '@classLabel true'."
                ) from None
    lengths = sorted({channel.count(",") + 1 for channel in channels})
    raise ValueError(
        "the channels of a case must be equally long lists of plain numbers, found the lengths"
        f" {lengths}. Check whether the line is truncated, or '@classLabel true' is missing."
    )


class _CaseBuffer:
    """The values of all cases in one buffer. Small cases of one shape are parsed together.

    `line` is the current line number, or after an error the number of the invalid line.
    """

    def __init__(self, header: Header) -> None:
        self.line, self.lengths = 1, array("q")
        self._header, self._values, self._shape = header, bytearray(), (0, 0)
        self._pending: dict[int, list[str]] = {}

    def add_case(self, channels: list[str]) -> None:
        """Queue the text of a case's channels for parsing."""
        shape = len(channels), channels[0].count(",") + 1
        if shape != self._shape or len(self._pending) * shape[0] * shape[1] > _BATCH_VALUES:
            self.parse_pending()
        self._pending[self.line] = channels
        if shape != self._shape:
            self._shape = shape
            self.parse_pending()

    def parse_pending(self) -> None:
        """Parse the queued cases."""
        if not self._pending:
            return
        try:
            values = _parse_channels([text for case in self._pending.values() for text in case])
        except ValueError:
            for number, channels in self._pending.items():
                self.line = number
                _parse_channels(channels)
            raise
        self._header.check_shape(*self._shape)
        self._values += values.data
        self.lengths.extend([self._shape[1]] * len(self._pending))
        self._pending = {}

    def get_cases(self) -> np.ndarray | list[np.ndarray]:
        """Return the cases as views of the buffer."""
        values, lengths, n_channels = np.frombuffer(self._values), self.lengths, self._shape[0]
        if min(lengths) == max(lengths):
            return values.reshape(-1, *self._shape)
        cases = np.split(values, np.cumsum(lengths[:-1]) * n_channels)
        return [case.reshape(n_channels, -1) for case in cases]


def read_ts(
    path: str | os.PathLike[str],
) -> tuple[np.ndarray | list[np.ndarray], np.ndarray | None]:
    r"""Read a ``.ts`` file, the text format of the UEA archive, aeon and sktime.

    ``?`` and ``NaN`` become NaN. Time stamps must be in order and agree between the channels
    of a case, and are then dropped.

    Parameters
    ----------
    path : path
        A UTF-8 file.

    Returns
    -------
    X : ndarray of shape (n_cases, n_channels, n_timepoints), or list of 2D arrays
        In float64; a list if the cases differ in length.
    y : ndarray of shape (n_cases,), or None
        The labels as strings, spelled as in the header, so that ``walk`` and ``Walk``, or ``1``
        and ``1.0``, are one class. Floats for ``@targetLabel true``; None if there are no labels.

    Raises
    ------
    ValueError
        If the file is malformed, or is an ARFF file. The message names the file and the line.

    Examples
    --------
    >>> _ = Path("walk.ts").write_text("@classLabel true Walk\n@data\n1,2,3:4,?,6:walk")
    >>> X, y = read_ts("walk.ts")
    >>> X.tolist(), y.tolist()
    ([[[1.0, 2.0, 3.0], [4.0, nan, 6.0]]], ['Walk'])
    """
    header, in_data, number = Header(), False, 1
    cases, labels = _CaseBuffer(header), []
    # The archive's comments come in several encodings, and nothing depends on them.
    with Path(path).expanduser().open(encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            for number, raw in enumerate(file, start=1):
                line, cases.line = raw.strip(), number
                if not line or line.startswith(("#", "%")):
                    continue
                if not in_data:
                    in_data = header.parse_line(line)
                    continue
                if header.has_labels(line):
                    line, label = _split_label(line, header)
                    labels.append(label)
                else:
                    line = line.removesuffix(":")  # aeon ends every channel with a colon.
                line = line.replace("?", "nan")
                cases.add_case(_drop_timestamps(line) if header.has_timestamps else line.split(":"))
            cases.parse_pending()
        except ValueError as error:
            raise ValueError(f"{path}, line {cases.line}: {error}") from None
    if not cases.lengths:
        missing = "any case" if in_data else "@data"
        raise ValueError(
            f"{path}, line {number}: the file ends before {missing}. Check whether it is truncated."
        )
    return cases.get_cases(), np.array(labels) if labels else None
