"""What each workflow is told. A field means what the command line's option of that name does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewlabel.tables import Reading


@dataclass(frozen=True, kw_only=True)
class Options:
    reading: Reading = field(default_factory=Reading)
    ignore: Sequence[str] = ()
    unlabeled: list[str] | None = None  # the markers besides blanks, or None to work them out
    estimator: type | None = None  # None for the workflow's default
    encoder: Any = None  # None for the estimator's default
    pictures: Sequence[Path] = ()
    seed: int = 0
    jobs: int | None = None
    verbose: bool = False

    def make_learner(self, default: type) -> Any:
        """The estimator, with those of the options that it takes. Only blanks are unlabelled by now."""
        if self.jobs == 0:
            raise ValueError("--jobs must not be 0.")
        learner = (self.estimator or default)(unlabeled=None)
        shared: dict[str, Any] = {"random_state": self.seed, "n_jobs": self.jobs, "verbose": self.verbose}
        shared |= {"encoder": self.encoder} if self.encoder else {}
        return learner.set_params(**{name: shared[name] for name in shared.keys() & learner.get_params()})


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    table: Path
    output: Path
    model: Path | None = None
    overwrite: bool = False


@dataclass(frozen=True, kw_only=True)
class TargetOptions(Options):
    table: Path
    target: str
    classes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class LabelOptions(TableOptions, TargetOptions):
    report: Path | None = None
    next: int = 20
    check: int | None = None
    scheduler: str | None = None

    @property
    def written(self) -> dict[str, Path | None]:
        return {"output": self.output, "report": self.report, "model": self.model}


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(Options):
    table: Path
    target: str
    report: Path | None = None
    level: float = 0.9
    accuracy: float = 0.95
    overwrite: bool = False


@dataclass(frozen=True, kw_only=True)
class PredictOptions(TableOptions):
    model: Path


@dataclass(frozen=True, kw_only=True)
class ProportionOptions(TableOptions):
    bag: str
    proportions: Path
    target: str | None = None
    sample_size: str | None = None


@dataclass(frozen=True, kw_only=True)
class StreamOptions(Options):
    target: str
    model: Path
    table: Path | None = None  # None for standard input
    checkpoint: int = 5
    half_life: int | None = None
    json: bool = False
