"""Protocols: which utterances train, validate and test in each fold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Corpus
from emotion.corpora.columns import ALIASES
from emotion.corpora.copies import connected, equal_links
from emotion.corpora.names import person_key
from emotion.errors import refuse, require, some, unknown
from emotion.storage.files import digest
from emotion.storage.tables import column_key, read_table
from emotion.utterance import Utterance

PROTOCOLS = ("speaker", "loso", "session", "random", "official", "holdout", "corpus", "none")
SPLITS = ("train", "validation", "test")
SPLIT_OPTIONS = ("split", "folds", "split_seed", "validation", "holdout", "inner_folds", "share", "share_of")
MIN_GROUPS = 4  # with fewer, setting a whole speaker aside for validation costs too much
TOO_FEW = (
    "There are too few recordings to train, validate and test: the segments and copies of one count as one. "
    "Add more, or give --split a fold file."
)

Group = list[Utterance]  # they stay in one split
Recordings = dict[str, str]  # for each id, a name that its copies and the other segments of its file share


@dataclass(frozen=True)
class Fold:
    train: list[str]
    validation: list[str]
    test: list[str]
    grouped_by: str | None = None  # "speaker" or "session" where the validation split shares none with training

    def without_validation(self) -> "Fold":
        return Fold(sorted(self.train + self.validation), [], self.test)


def default_split(corpus: Corpus, recordings: Recordings) -> tuple[str, str | None]:
    """Choose the split that inflates the score least. Also say why, where the user would expect another."""
    if corpus.split:
        return corpus.split, None
    utterances = corpus.utterances
    speakers = {u.speaker for u in utterances} - {None}
    protocol, reason = "random", None
    if len(speakers) > 1:
        links = [*equal_links({u.id: u.speaker for u in utterances}), *equal_links(recordings)]
        if len(connected(recordings, links)) > 1:
            protocol = "speaker"
        else:
            reason = "The speakers cannot be tested apart, because copies or segments of one recording join them all."
    if not {u.subset for u in utterances} >= {"train", "test"}:
        return protocol, reason

    trained = [u for u in utterances if u.subset != "test"]
    tested = [u for u in utterances if u.subset == "test"]
    if {recordings[u.id] for u in trained} & {recordings[u.id] for u in tested}:
        fault = "has copies or segments of one recording in training and test"
    elif protocol == "speaker" and {u.speaker for u in trained} & {u.speaker for u in tested}:
        fault = "has speakers in both training and test"
    elif protocol == "speaker" and not {u.subset for u in utterances} <= {"train", "validation", "test"}:
        fault = "leaves some rows out"
    else:
        return "official", None
    return protocol, f"The data's own split {fault}, so it was not used. --split official uses it."


def make_folds(utterances: Sequence[Utterance], recordings: Recordings, options: DataOptions) -> list[Fold]:
    """Make the folds, which are a pure function of the utterances, the protocol and the split seed."""
    splitter, split = _Splitter(list(utterances), recordings, options), str(options.split)
    if options.inner_folds:
        require(split in ("holdout", "official"), f"Tuning needs one test split, holdout or official, not {split}.")
        return splitter.within(*getattr(splitter, split)())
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
        tests: list[Group] = [[] for _ in range(min(self.options.folds, len(speakers)))]
        for group in sorted(self._shuffled(speakers), key=len, reverse=True):
            min(tests, key=len).extend(group)
        return [self._fold(test, "speaker") for test in tests]

    def loso(self) -> list[Fold]:
        return [self._fold(group, "speaker") for group in self._test_groups("speaker")]

    def session(self) -> list[Fold]:
        return [self._fold(group, "session") for group in self._test_groups("session")]

    def corpus(self) -> list[Fold]:
        corpora = {u.corpus for u in self.utterances}
        require(len(corpora) > 1, "--split corpus needs several: repeat --data, or give the manifest a corpus column.")
        field = "speaker" if all(u.speaker for u in self.utterances) else None
        return [self._fold(group, field) for group in self._test_groups("corpus")]

    def none(self) -> list[Fold]:
        return []

    def random(self) -> list[Fold]:
        groups = self._shuffled(self._groups(self.utterances))
        folds = min(self.options.folds, len(groups))
        groups.sort(key=_target)  # so that dealing them out stratifies
        return [self._fold(_flat(groups[index::folds]), None) for index in range(folds)]

    def holdout(self) -> list[Fold]:
        if len({u.speaker for u in self.utterances} - {None}) < 2:
            return [self._fold(self._stratified_share(self.utterances, self.options.holdout), None)]
        speakers = self._shuffled(self._test_groups("speaker"))
        return [self._fold(_flat(speakers[: max(1, round(self.options.holdout * len(speakers)))]), "speaker")]

    def official(self) -> list[Fold]:
        splits = {name: [u for u in self.utterances if u.subset == name] for name in SPLITS}
        require(splits["train"] and splits["test"], "--split official needs a subset column with train and test.")
        strays = [f"{u.id}: {u.subset or 'empty'}" for u in self.utterances if u.subset not in splits]
        refuse("The subset must be train, validation or test:", strays, limit=5)
        if not splits["validation"]:
            return [self._given_fold(splits["test"])]
        grouped_by = "speaker" if self._unheard(splits["validation"]) else None
        return [
            Fold(_ids(self._labelled(splits["train"])), _ids(splits["validation"]), _ids(splits["test"]), grouped_by)
        ]

    def within(self, outer: Fold) -> list[Fold]:
        """Cross-validate on all but the fold's test split, with the speakers apart if they are there."""
        tested = set(outer.test)
        rest = [u for u in self.utterances if u.id not in tested]
        inner = _Splitter(rest, self.recordings, replace(self.options, folds=self.options.inner_folds or 0))
        are_apart = self._unheard(rest) and len(self._groups(rest, "speaker")) > 1
        return inner.speaker() if are_apart else inner.random()

    def from_file(self, path: Path) -> list[Fold]:
        table = read_table(path, ["fold"], self.options.encoding)
        table.names = ["speaker" if column_key(name) in ALIASES["speaker"] else name for name in table.names]
        field = "id" if "id" in table.columns else "speaker"
        require({field, "fold"} <= set(table.columns), f"{path} needs the columns speaker,fold or id,fold.")
        spell = person_key if field == "speaker" else str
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
        require(not missing, f"{path} gives no fold for the {field} {some(missing)}.")
        splits = defaultdict(list)
        for utterance, name in zip(self.utterances, names, strict=True):
            splits[assigned[spell(name)]].append(utterance)
        require(len(splits) > 1, f"{path} puts every utterance in one fold.")
        return [self._given_fold(splits[name]) for name in sorted(splits, key=lambda name: (len(name), name))]

    def _given_fold(self, test: Group) -> Fold:
        return self._fold(test, "speaker" if self._unheard(test) else None)

    def _unheard(self, split: Group) -> bool:
        speakers = Counter(u.speaker for u in self.utterances)
        own = Counter(u.speaker for u in split)
        return None not in speakers and all(speakers[name] == count for name, count in own.items())

    def _fold(self, test: Group, field: str | None) -> Fold:
        """Take the validation split out of the rest, never looking at a test label."""
        tested = {u.id for u in test}
        rest = self._labelled([u for u in self.utterances if u.id not in tested])
        grouped = self._grouped_share(rest, field, min(tested, default="")) if field else []
        validation = grouped or self._stratified_share(rest, self.options.validation, min(tested, default=""))
        if not validation and len(self._groups(rest)) < len(rest):  # long recordings, each of which has many labels
            validation = _flat(sorted(self._groups(rest), key=len)[:-1][:1])
        require(test and validation, TOO_FEW)
        held = {u.id for u in validation}
        train = [u for u in rest if u.id not in held]
        return Fold(_ids(train), _ids(validation), _ids(test), field if grouped else None)

    def _labelled(self, utterances: Group) -> Group:
        """Keep `data.share` of the clips or speakers. A smaller share lies within a larger one."""
        share = self.options.share
        if share == 1:
            return utterances
        if self.options.share_of == "speakers":
            speakers = self._shuffled(self._groups(utterances, "speaker"))
            return _flat(speakers[: max(1, round(share * len(speakers)))])
        by_label = defaultdict(list)
        for group in self._shuffled(self._groups(utterances), "share"):
            by_label[group[0].label].append(group)
        return _flat(group for own in by_label.values() for group in own[: max(2, round(share * len(own)))])

    def _grouped_share(self, utterances: Group, field: str, salt: str) -> Group:
        """Take whole speakers or sessions, if some can be spared while every label still trains."""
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
        """Take that share of each label: at least one recording, but never the label's last."""
        by_label = defaultdict(list)
        for group in self._shuffled(self._groups(utterances), salt):
            by_label[group[0].label].append(group)
        taken = []
        for groups in by_label.values():
            count = max(1, round(share * len(groups)))
            taken += groups[: min(count, len(groups) - 1)]
        return _flat(taken)

    def _test_groups(self, field: str) -> list[Group]:
        groups = self._groups(self.utterances, field)
        plural = "corpora" if field == "corpus" else f"{field}s"
        joined = " that share no recording" if len({getattr(u, field) for u in self.utterances}) > 1 else ""
        require(len(groups) > 1, f"This split needs two or more {plural}{joined}. Use --split random.")
        return groups

    def _groups(self, utterances: Group, field: str | None = None) -> list[Group]:
        """Return the smallest groups that part neither one recording nor equal values of `field`."""
        by_id = {u.id: u for u in utterances}
        links = list(equal_links({key: self.recordings[key] for key in by_id}))
        if field:
            links += equal_links({u.id: self._field(u, field) for u in utterances})
        return [[by_id[key] for key in group] for group in connected(by_id, links)]

    def _field(self, utterance: Utterance, field: str) -> str:
        value = getattr(utterance, field)
        lacking = f"This split needs each utterance's {field}, and {utterance.id} has none. Or use --split random."
        require(value, lacking)
        return value

    def _shuffled(self, groups: list[Group], salt: str = "") -> list[Group]:
        # Ordered by hash, so that the folds outlive any library's random number generator.
        return sorted(groups, key=lambda group: digest(self.options.split_seed, salt, group[0].id))


def _target(group: Group) -> tuple[str, list[float]]:
    first = group[0]
    return (first.label.casefold(), []) if first.label else ("", list(first.scores.values()))


def _flat(groups: Iterable[Group]) -> Group:
    return [utterance for group in groups for utterance in group]


def _ids(utterances: Group) -> list[str]:
    return sorted(u.id for u in utterances)
