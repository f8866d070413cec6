"""Protocols: which utterances train, validate and test in each fold."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from emotion.corpora.base import Corpus
from emotion.errors import refuse, require, some, unknown
from emotion.files import digest
from emotion.options import DataOptions
from emotion.tables import read_table
from emotion.utterance import Utterance

PROTOCOLS = ("speaker", "loso", "session", "random", "official", "holdout")
SPLIT_OPTIONS = ("split", "folds", "split_seed", "validation", "holdout")
MIN_GROUPS = 4  # with fewer, setting a whole speaker aside for validation costs too much

Group = list[Utterance]  # stays on one side
Recordings = dict[str, str]  # each id's fingerprint


@dataclass(frozen=True)
class Fold:
    train: list[str]
    validation: list[str]
    test: list[str]
    grouped_by: str | None = None  # "speaker" or "session" where the validation side shares none with training


def default_split(corpus: Corpus) -> str:
    if corpus.split:
        return corpus.split
    if len({u.speaker for u in corpus.utterances} - {None}) > 1:
        return "speaker"
    return "official" if {u.subset for u in corpus.utterances} >= {"train", "test"} else "random"


def make_folds(utterances: Sequence[Utterance], recordings: Recordings, options: DataOptions) -> list[Fold]:
    """A pure function of the utterances, the protocol and the split seed."""
    splitter, split = _Splitter(list(utterances), recordings, options), str(options.split)
    if split in PROTOCOLS:
        return getattr(splitter, split)()
    if not Path(split).suffix and not Path(split).is_file():
        raise unknown("split", split, PROTOCOLS)
    return splitter.from_file(Path(split))


@dataclass
class _Splitter:
    utterances: list[Utterance]
    recordings: Recordings
    options: DataOptions

    def speaker(self) -> list[Fold]:
        speakers = self._test_groups("speaker")
        sides: list[Group] = [[] for _ in range(min(self.options.folds, len(speakers)))]
        for group in sorted(self._shuffled(speakers), key=len, reverse=True):
            min(sides, key=len).extend(group)
        return [self._fold(side, "speaker") for side in sides]

    def loso(self) -> list[Fold]:
        return [self._fold(group, "speaker") for group in self._test_groups("speaker")]

    def session(self) -> list[Fold]:
        return [self._fold(group, "session") for group in self._test_groups("session")]

    def random(self) -> list[Fold]:
        groups, folds = self._shuffled(self._groups(self.utterances)), self.options.folds
        require(len(groups) >= folds, f"{len(groups)} distinct recordings cannot fill {folds} folds.")
        groups.sort(
            key=lambda group: ((group[0].label or "").casefold(), [*group[0].scores.values()] * (not group[0].label))
        )  # so that dealing stratifies
        return [self._fold(_flat(groups[index::folds]), None) for index in range(folds)]

    def holdout(self) -> list[Fold]:
        if len({u.speaker for u in self.utterances} - {None}) < 2:
            return [self._fold(self._stratified_share(self.utterances, self.options.holdout), None)]
        speakers = self._shuffled(self._test_groups("speaker"))
        return [self._fold(_flat(speakers[: max(1, round(self.options.holdout * len(speakers)))]), "speaker")]

    def official(self) -> list[Fold]:
        sides = {name: [u for u in self.utterances if u.subset == name] for name in ("train", "validation", "test")}
        require(sides["train"] and sides["test"], "--split official needs a subset column with train and test.")
        strays = [f"{u.id}: {u.subset or 'empty'}" for u in self.utterances if u.subset not in sides]
        refuse("The subset must be train, validation or test:", strays, limit=5)
        if not sides["validation"]:
            return [self._given_fold(sides["test"])]
        grouped_by = "speaker" if self._unheard(sides["validation"]) else None
        return [Fold(_ids(sides["train"]), _ids(sides["validation"]), _ids(sides["test"]), grouped_by)]

    def from_file(self, path: Path) -> list[Fold]:
        table = read_table(path, ["fold"], self.options.encoding)
        field = "id" if "id" in table.columns else "speaker"
        require({field, "fold"} <= set(table.columns), f"{path} needs the columns speaker,fold or id,fold.")
        spell = str.casefold if field == "speaker" else str
        assigned: dict[str, str] = {}
        problems, numbered = [], any(row.get("fold", "").isdecimal() for row in table.rows.values())
        for number, row in table.rows.items():
            if not {field, "fold"} <= row.keys():
                problems.append(f"row {number}: no {field} or no fold")
            elif numbered and not row["fold"].isdecimal():  # such as n/a, which would become a fold of its own
                problems.append(f"row {number}: the fold '{row['fold']}' is not a whole number, as the others are")
            elif assigned.setdefault(spell(row[field]), row["fold"]) != row["fold"]:
                problems.append(f"row {number}: {row[field]} is in two folds")
        refuse(f"{path} has rows that cannot be used:", problems)

        names = [self._field(u, field) for u in self.utterances]
        missing = sorted({name for name in names if spell(name) not in assigned})
        zeros = " Leading zeros count: 03 is not 3." if any(name.startswith("0") for name in missing) else ""
        require(not missing, f"{path} gives no fold for the {field} {some(missing)}.{zeros}")
        sides = defaultdict(list)
        for utterance, name in zip(self.utterances, names, strict=True):
            sides[assigned[spell(name)]].append(utterance)
        require(len(sides) > 1, f"{path} puts every utterance in one fold.")
        return [self._given_fold(sides[name]) for name in sorted(sides, key=lambda name: (len(name), name))]

    def _given_fold(self, test: Group) -> Fold:
        return self._fold(test, "speaker" if self._unheard(test) else None)

    def _unheard(self, side: Group) -> bool:
        speakers = Counter(u.speaker for u in self.utterances)
        return None not in speakers and all(speakers[s] == n for s, n in Counter(u.speaker for u in side).items())

    def _fold(self, test: Group, field: str | None) -> Fold:
        """Take the validation side out of the rest, never looking at a test label."""
        tested = {u.id for u in test}
        rest = [u for u in self.utterances if u.id not in tested]
        grouped = self._grouped_share(rest, field, min(tested, default="")) if field else []
        validation = grouped or self._stratified_share(rest, self.options.validation, min(tested, default=""))
        require(test and validation, "There are too few utterances to train, validate and test. Add more.")
        held = {u.id for u in validation}
        train = [u for u in rest if u.id not in held]
        return Fold(_ids(train), _ids(validation), _ids(test), field if grouped else None)

    def _grouped_share(self, utterances: Group, field: str, salt: str) -> Group:
        """Whole speakers or sessions, if some can be spared while every label still trains."""
        groups = self._shuffled(self._groups(utterances, field), salt)
        if len(groups) < MIN_GROUPS:
            return []
        left, taken = Counter(u.label for u in utterances), list[Group]()
        for group in groups:
            labels = Counter(u.label for u in group)
            size = sum(map(len, taken))
            enough = len(taken) >= max(1, round(self.options.validation * len(groups)))
            if enough and size >= self.options.validation * len(utterances) / 2:
                break
            if all(left[label] > n for label, n in labels.items()) and size + len(group) <= len(utterances) / 2:
                left -= labels
                taken.append(group)
        return _flat(taken)

    def _stratified_share(self, utterances: Group, share: float, salt: str = "") -> Group:
        """That share of each label: at least one recording, but never the label's last."""
        by_label = defaultdict(list)
        for group in self._shuffled(self._groups(utterances), salt):
            by_label[group[0].label].append(group)
        return _flat(g for gs in by_label.values() for g in gs[: min(max(1, round(share * len(gs))), len(gs) - 1)])

    def _test_groups(self, field: str) -> list[Group]:
        groups = self._groups(self.utterances, field)
        joined = " who share no recording" if len({getattr(u, field) for u in self.utterances}) > 1 else ""
        require(len(groups) > 1, f"This split needs two or more {field}s{joined}. Use --split random.")
        return groups

    def _groups(self, utterances: Group, field: str | None = None) -> list[Group]:
        """The smallest groups that part neither identical recordings nor equal values of `field`."""
        names: list[Hashable] = [(self._field(u, field) if field else u.id,) for u in utterances]
        linked = DisjointSet([*names, *(self.recordings[u.id] for u in utterances)])
        for utterance, name in zip(utterances, names, strict=True):
            linked.merge(name, self.recordings[utterance.id])
        groups = defaultdict(list)
        for utterance, name in zip(utterances, names, strict=True):
            groups[linked[name]].append(utterance)
        return list(groups.values())

    def _field(self, utterance: Utterance, field: str) -> str:
        value = getattr(utterance, field)
        require(
            value, f"This split needs each utterance's {field}, and {utterance.id} has none. Or use --split random."
        )
        return value

    def _shuffled(self, groups: list[Group], salt: str = "") -> list[Group]:
        # Ordered by hash, so that the folds outlive any library's random number generator.
        return sorted(groups, key=lambda group: digest(self.options.split_seed, salt, group[0].id))


def _flat(groups: Iterable[Group]) -> Group:
    return [utterance for group in groups for utterance in group]


def _ids(utterances: Group) -> list[str]:
    return sorted(u.id for u in utterances)
