"""The groups that a model's own cross-validation keeps together, within the training split."""

from collections import defaultdict
from collections.abc import Sequence

from emotion.corpora.copies import connected, equal_links
from emotion.data.splits import Recordings
from emotion.utterance import Utterance

FEWEST = {"corpus": 3, "session": 3, "speaker": 2}

Groups = dict[str, str | None]  # by id; a row without one is never held out


def inner_groups(train: Sequence[Utterance], recordings: Recordings, fields: Sequence[str]) -> Groups:
    """Group by the first of the fields that has enough values, and else by recording."""
    own = {u.id: recordings[u.id] for u in train}
    for field in fields:
        values = {u.id: getattr(u, field) for u in train}
        if None in values.values():
            continue
        joined = connected(own, [*equal_links(values), *equal_links(own)])
        groups: Groups = {key: group[0] for group in joined for key in group}
        if field == "corpus":  # a corpus of one label cannot show whether labels are told apart
            groups |= dict.fromkeys(_in_corpora_of_one_label(train))
        if len(set(groups.values()) - {None}) >= FEWEST[field]:
            return groups
    return dict(own)


def fields_apart(train: Sequence[Utterance], test: Sequence[Utterance]) -> list[str]:
    """List the fields in which the test split shares no value with training, which validation should mirror."""
    return [f for f in FEWEST if {getattr(u, f) for u in train}.isdisjoint(getattr(u, f) for u in test)]


def _in_corpora_of_one_label(utterances: Sequence[Utterance]) -> list[str]:
    labels = defaultdict(set)
    for utterance in utterances:
        labels[utterance.corpus].add(utterance.label)
    return [u.id for u in utterances if u.label and len(labels[u.corpus]) == 1]
