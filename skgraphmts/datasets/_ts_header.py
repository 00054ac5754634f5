"""The header of a ``.ts`` file."""

from dataclasses import dataclass, field


@dataclass
class Header:
    """The declarations before ``@data``. Undeclared fields are inferred from the first case."""

    n_channels: int | None = None
    length: int | None = None
    equal_length: bool | None = None
    has_timestamps: bool = False
    labelled: bool | None = None
    regression: bool = False
    classes: tuple[str, ...] = ()
    _spellings: dict[str, str] = field(default_factory=dict)

    def parse_line(self, line: str) -> bool:
        """Parse a header line, and return whether it is ``@data``."""
        if not line.startswith("@"):
            raise ValueError(
                f"expected a header line or @data before the cases, found {line[:30]!r}. Check that"
                " this is a .ts file, encoded as UTF-8."
            )
        tag, *tokens = line.split()
        match tag.lower():
            case "@data":
                if tokens:
                    raise ValueError(f"@data must be the only text on its line, got {line[:30]!r}.")
                return True
            case "@dimensions" | "@dimension":
                self.n_channels = _parse_count(tag, tokens)
            case "@univariate" if _parse_flag(tag, tokens):
                self.n_channels = 1
            case "@serieslength":
                self.length = _parse_count(tag, tokens)
            case "@equallength":
                self.equal_length = _parse_flag(tag, tokens)
            case "@timestamps":
                self.has_timestamps = _parse_flag(tag, tokens)
            case "@classlabel":
                self.labelled, self.classes = _parse_flag(tag, tokens), tuple(tokens[1:])
            case "@targetlabel":
                self.regression = _parse_flag(tag, tokens)
            case "@attribute":
                raise ValueError(
                    "this is an ARFF file, not a .ts file. Use the archive's .ts file of the same"
                    " name, or read this file with aeon.datasets.load_from_arff_file."
                )
        return False

    def has_labels(self, line: str) -> bool:
        """Return whether the cases end in a label; if undeclared, infer it from the first case."""
        if self.labelled is None:
            values, colon, last = line.rpartition(":")
            last = last.strip()
            if not colon or not last or "," in last or last.endswith(")"):
                self.labelled = False
            elif "," in values or (last != "?" and isinstance(_make_label_key(last), str)):
                self.labelled = True
            else:  # With one time point, a number could be a label or another channel.
                self.labelled = line.count(":") == self.n_channels
        return self.labelled or self.regression

    def normalize_label(self, label: str) -> str:
        """Return the ``@classLabel`` entry for `label`, ignoring letter case and number format."""
        if label not in self._spellings:
            self._spellings[label] = self._find_declared_label(label) if self.classes else label
        return self._spellings[label]

    def _find_declared_label(self, label: str) -> str:
        # The header separates labels by spaces, also those that contain spaces.
        size = len(label.split())
        declared = {" ".join(self.classes[i : i + size]) for i in range(len(self.classes))}
        label = " ".join(label.split())
        if label in declared:
            return label
        matches = [other for other in declared if _make_label_key(other) == _make_label_key(label)]
        if len(matches) != 1:
            raise ValueError(
                f"the label {label[:30]!r} is not among those that @classLabel declares,"
                f" {list(self.classes)}. Declare it, or check whether the line is truncated."
            )
        return matches[0]

    def check_shape(self, n_channels: int, length: int) -> None:
        """Raise `ValueError` unless `n_channels` and `length` match the header."""
        self.n_channels = self.n_channels or n_channels
        if n_channels != self.n_channels:
            raise ValueError(
                f"found {n_channels} channels where the file has {self.n_channels}. Check whether"
                " the line is truncated, or @dimensions or @classLabel is incorrect."
            )
        if self.equal_length or (self.equal_length is None and self.length):
            self.length = self.length or length
            if length != self.length:
                raise ValueError(
                    f"found {length} time points where the file has {self.length}. Check whether"
                    " the line is truncated. If lengths differ, declare '@equalLength false'."
                )


def _make_label_key(label: str) -> str | float:
    try:
        return float(label)
    except ValueError:
        return label.casefold()


def _parse_flag(tag: str, tokens: list[str]) -> bool:
    if not tokens or tokens[0].lower() not in ("true", "false"):
        raise ValueError(f"{tag} must be followed by true or false, got {' '.join(tokens)[:30]!r}.")
    return tokens[0].lower() == "true"


def _parse_count(tag: str, tokens: list[str]) -> int:
    if len(tokens) != 1 or not tokens[0].isdecimal():
        raise ValueError(f"{tag} must be followed by an integer, got {' '.join(tokens)[:30]!r}.")
    return int(tokens[0])
