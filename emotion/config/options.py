"""The options under `data.` and `train.`. docs/options.md describes each."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from emotion.errors import require, unknown

COLOURS = ("white", "pink")
READING = {"source", "also", "corpus", "root", "encoding", "columns", "speaker_pattern", "label_pattern", "given"}
READING |= {"merge", "labels", "target", "votes", "excited", "improvised"}
AUGMENTATIONS = ("speed", "pitch", "gain", "noise", "reverb", "phone", "crop", "time_mask", "frequency_mask")

Options = Mapping[str, Any] | Iterable[str]  # as users give them: dotted keys, nested sections, or "key=value"


@dataclass
class DataOptions:
    """The options under `data.` as keywords, such as `DataOptions("clips.csv", labels=["angry", "sad"])`."""

    source: str = "demo"
    also: list[str] = field(default_factory=list)
    corpus: str | None = None
    root: str | None = None
    encoding: str = "utf-8-sig"
    columns: dict[str, str] = field(default_factory=dict)
    speaker_pattern: str | None = None
    label_pattern: str | None = None
    merge: dict[str, str] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    target: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    votes: str | None = None
    excited: Literal["merge", "keep", "drop"] = "merge"
    improvised: bool = False
    skip_unusable: bool = False
    pair_tolerance: float = 0.25
    converter: str | None = None
    split: str | None = None
    folds: int = 5
    split_seed: int = 0
    validation: float = 0.1
    holdout: float = 0.2
    inner_folds: int | None = None
    share: float = 1.0
    share_of: Literal["clips", "speakers"] = "clips"
    augment: list[str] = field(default_factory=list)
    copies: int = 1
    crop: tuple[float, ...] = (0.5, 1.0)
    noise: str | None = None
    snr: float = 0.0
    reverb: float = 0.0
    phone: bool = False
    noise_side: Literal["test", "both"] = "test"
    pca: int | None = None
    enroll: bool = False
    raw_audio: bool = False
    margin: float = 0.0

    def __post_init__(self) -> None:
        require(self.folds >= 2, "--folds must be at least 2. For a single test set, use --split holdout.")
        require(0 < self.validation <= 0.5, "data.validation must be above 0 and at most 0.5.")
        require(0 < self.holdout <= 0.5, "data.holdout must be above 0 and at most 0.5.")
        require(0 < self.share <= 1, "data.share must be above 0 and at most 1.")
        require(self.inner_folds is None or self.inner_folds >= 2, "data.inner_folds must be at least 2.")
        require(-60 <= self.snr <= 100, "data.snr must be from -60 to 100 dB.")
        require(self.noise or not self.snr, "data.snr needs data.noise: white, pink, or audio files.")
        require(0 <= self.reverb <= 10, "data.reverb must be from 0 to 10 seconds.")
        require(0 <= self.margin <= 0.3, "data.margin must be from 0 to 0.3 seconds.")
        require(self.copies >= 1, "data.copies must be at least 1.")
        is_range = len(self.crop) == 2 and 0 < self.crop[0] <= self.crop[1] <= 1
        require(is_range, "data.crop is [least,most], two shares above 0 and at most 1.")
        require(self.pca is None or self.pca >= 1, "data.pca must be at least 1.")
        for name in set(self.augment) - set(AUGMENTATIONS):
            raise unknown("augmentation", name, AUGMENTATIONS)

    @property
    def trains_on_all(self) -> bool:
        """Whether a model may end by training on every utterance, which one for a curve or for tuning may not."""
        return self.share == 1 and not self.inner_folds

    @property
    def has_condition(self) -> bool:
        """Whether the test clips are changed by noise, a room or a phone line."""
        return bool(self.noise or self.reverb or self.phone)


@dataclass
class TrainOptions:
    epochs: int = 50
    batch_size: int = 64
    lr: float = 1e-3
    weight_decay: float = 0.0
    bucket: int = 8
    cosine: bool = True
    validate: bool = True
    choose_after: float = 0.8
    patience: int | None = None
    balance: bool = True
    label_smoothing: float = 0.0
    loss: Literal["l1", "l2", "ccc"] = "l1"
    max_frames: int = 3000
    tensorboard: bool = False
    seed: int = 0
    repeats: int = 1
    init: str | None = None

    def __post_init__(self) -> None:
        require(self.epochs >= 1, "train.epochs must be at least 1.")
        require(self.batch_size >= 2, "train.batch_size must be at least 2.")
        require(min(self.bucket, self.max_frames) >= 1, "train.bucket and train.max_frames must be at least 1.")
        require(0 <= self.choose_after < 1, "train.choose_after must be from 0 to below 1.")
        require(0 < self.lr < math.inf, "train.lr must be a number above 0.")
        require(0 <= self.weight_decay < math.inf, "train.weight_decay must be a number from 0 up.")
        require(self.patience is None or self.patience >= 1, "train.patience must be at least 1.")
        require(0 <= self.label_smoothing < 1, "train.label_smoothing must be from 0 to below 1.")
        require(0 <= self.seed < 2**32, "--seed must be from 0 to 4294967295.")
        require(self.repeats >= 1, "--repeats must be at least 1.")

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)
