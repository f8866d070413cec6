"""Raters' votes, from a table with one row for each vote or one column for each label."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from statistics import fmean

from emotion.config.options import DataOptions
from emotion.corpora.columns import ALIASES
from emotion.corpora.names import is_emotion, matching_labels, spelling_key
from emotion.errors import require
from emotion.storage.files import digest
from emotion.storage.tables import Table, column_key, read_table, to_number
from emotion.utterance import MEDIA_SUFFIXES, Utterance

KEYS = ("id", *ALIASES["audio"])
# CREMA-D's tabulatedVotes.csv names its labels by their initials, and numbers its voice-only rows from 100001.
CREMA_D = {"a": "angry", "d": "disgusted", "f": "fearful", "h": "happy", "n": "neutral", "s": "sad"}
CREMA_D_VOICE = re.compile(r"1\d{5}")

Votes = dict[str, float]  # by label


def voted(utterance: Utterance, votes: Mapping[str, float]) -> Utterance:
    """Label the utterance by the majority. A tie goes to the label that it had, or else is drawn by its id."""
    votes = {label: count for label, count in votes.items() if count > 0}
    leaders = _leaders(votes)
    if not leaders or spelling_key(utterance.label or "") in map(spelling_key, leaders):
        return replace(utterance, votes=votes)
    return replace(utterance, votes=votes, label=min(leaders, key=lambda label: digest(utterance.id, label)))


def _leaders(votes: Mapping[str, float]) -> list[str]:
    return [label for label, count in votes.items() if count == max(votes.values()) > 0]


def relabelled(utterance: Utterance, names: Mapping[str, str]) -> Utterance:
    """Rename the label and the votes. Merged votes may give another majority."""
    if names.keys().isdisjoint([utterance.label, *utterance.votes]):
        return utterance
    votes = defaultdict[str, float](float)
    for label, count in utterance.votes.items():
        votes[names.get(label, label)] += count
    renamed = names.get(utterance.label, utterance.label) if utterance.label else None
    return voted(replace(utterance, label=renamed), votes)


def label_columns(table: Table, marked_only: bool = False) -> dict[str, str]:
    """Find the columns of votes, each with its label: those such as votes_angry, or else those named as emotions."""
    names = {column: re.sub(r"^votes?[\W_]+|[\W_]+votes?$", "", column) for column in table.columns}
    found = {column: name for column, name in names.items() if name != column}
    if not found and not marked_only:
        found = {column: column for column in names if is_emotion(column)}
    return found if len(found) > 1 else {}


def counts_in(row: Mapping[str, str], columns: Mapping[str, str]) -> Votes:
    votes = {}
    for column, label in columns.items():
        count = to_number(row.get(column, "0"))
        require(count is not None and count >= 0, f"the votes for {label}, '{row.get(column)}', are not a count")
        votes[label] = count or 0.0
    return votes


def with_votes(utterances: list[Utterance], path: Path, options: DataOptions) -> tuple[list[Utterance], str]:
    """Give each utterance its votes from `data.votes`, by its id or its file's name. Also return a note."""
    by_key = _read(read_table(path, KEYS, options.encoding))
    theirs = sorted({label for votes in by_key.values() for label in votes})
    names = matching_labels(theirs, sorted({u.label for u in utterances if u.label}))
    stems = Counter(u.file.stem for u in utterances if u.file)
    result = []
    for utterance in utterances:
        stem = utterance.file.stem if utterance.file and stems[utterance.file.stem] == 1 else ""
        votes = by_key.get(utterance.id) or by_key.get(stem)
        renamed = relabelled(Utterance(utterance.id, votes=votes), names).votes if votes else None
        result.append(voted(utterance, renamed) if renamed else utterance)
    count = sum(bool(utterance.votes) for utterance in result)
    require(count, f"{path} has votes for none of these utterances. Its rows need an id or a file's name.")
    changed = sum(old.label not in (None, new.label) for old, new in zip(utterances, result, strict=True))
    return result, f"{count:,} of {len(result):,} utterances have votes, whose majority changes {changed:,} labels."


def _read(table: Table) -> dict[str, Votes]:
    by_name = {column_key(column): column for column in table.columns}
    key = next(by_name[name] for name in KEYS if name in by_name)
    label = next((by_name[name] for name in ALIASES["label"] if name in by_name), None)
    columns, rows = label_columns(table), table.rows
    if {*CREMA_D, "emovote"} <= by_name.keys():
        columns = CREMA_D
        rows = {number: row for number, row in rows.items() if CREMA_D_VOICE.fullmatch(table.cells[number][0])}
    elif not columns and label is None:  # then its labels are the user's own
        known = {name for names in ALIASES.values() for name in names}
        columns = {column: column for name, column in by_name.items() if name and name not in known}
    require(label or len(columns) > 1, f"{table.path} needs a label column, or a column of votes for each label.")

    found = defaultdict[str, Counter](Counter)
    for number, row in rows.items():
        require(key in row, f"{table.path}, row {number}: no {key}.")
        file = PureWindowsPath(row[key])  # it takes both kinds of slash
        name = file.stem if file.suffix.lower() in MEDIA_SUFFIXES and key != "id" else row[key]
        if columns:
            found[name].update(counts_in(row, columns))
        elif label in row:
            found[name][row[label]] += 1
    return {name: dict(votes) for name, votes in found.items()}


def rater_agreement(utterances: Iterable[Utterance]) -> dict[str, float] | None:
    """Score each vote against the majority of the others for its clip, as a model is scored against the majority."""
    hits, totals = defaultdict[str, float](float), defaultdict[str, float](float)
    for votes in (utterance.votes for utterance in utterances):
        raters = sum(votes.values())
        if raters < 2 or not _are_counts(list(votes.values())):
            continue
        for label, count in votes.items():
            leaders = _leaders(votes | {label: count - 1})
            for leader in leaders:  # a tie counts in parts
                weight = count / raters / len(leaders)
                totals[leader] += weight
                if leader == label:
                    hits[leader] += weight
    if not totals:
        return None
    recalls = [hits[label] / totals[label] for label in totals]
    return {"ua": fmean(recalls), "wa": sum(hits.values()) / sum(totals.values())}


def _are_counts(values: Sequence[float]) -> bool:
    return all(float(value).is_integer() for value in values)
