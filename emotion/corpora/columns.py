"""Which column of a manifest means what."""

import re
from collections.abc import Collection, Iterable

from emotion.config.options import DataOptions
from emotion.corpora.names import subset_of
from emotion.errors import EmotionError, some, unknown
from emotion.storage.tables import Table, column_key

# The names that each field goes by, the surest first. Letter case, spaces and punctuation do not count.
NAMES = {
    "audio": "audio path file wav filename filepath audiofile audiopath audiofilepath audiofilename wavfile wavpath"
    " wavfilename recording clip",
    "label": "label emotion labels emotions emotionlabel emotionclass class category vote",
    "speaker": "speaker speakerid speakername spk spkid spkr spkrid actor actorid talker talkerid subject subjectid"
    " participant participantid person personid clientid",
    "rater": "rater raterid annotator annotatorid listener listenerid judge worker workerid",
    "session": "session sessionid",
    "subset": "subset split set partition mode",
    "start": "start starttime starts startsec startseconds begin begintime onset startms starttimems offset",
    "end": "end endtime ends endsec endseconds stop stoptime endms endtimems offset",
    "duration": "duration dur durations durationsec durationseconds durationms",
    "text": "text transcript transcription",
    "video": "video videofile videopath",
    **{field: field for field in ("id", "corpus", "score", "ema", "openface")},
}
ALIASES = {field: names.split() for field, names in NAMES.items()}
SOURCES = ("audio", "video", "ema", "openface", "text")
SCORES = ("score", "sentiment", "valence", "arousal", "dominance")  # the targets of a table without labels
SWITCHED_OFF = ("", "none", "null")


def header_names(options: DataOptions) -> list[str]:
    """List the names, any of which marks a row as the header."""
    fields = [*SOURCES, "label", "score"]
    if options.given:
        fields.append("id")
    return [name for field in fields for name in _names_of(field, options)]


def find_columns(table: Table, options: DataOptions) -> dict[str, str]:
    """Return the table's column for each field that it has."""
    for field in options.columns.keys() - ALIASES.keys():
        raise unknown("option", f"data.columns.{field}", (f"data.columns.{name}" for name in ALIASES))
    by_key: dict[str, str] = {}
    for name in table.columns:
        by_key.setdefault(column_key(name), name)

    columns: dict[str, str] = {}
    for field in [*options.columns, *(field for field in ALIASES if field not in options.columns)]:
        present = [by_key[name] for name in _names_of(field, options) if name in by_key]
        if field not in options.columns:
            present = [name for name in present if name not in columns.values() and _holds(table, name, field)]
        if present:
            columns[field] = present[0]
        elif field in options.columns and _names_of(field, options):
            raise _missing(table, field, options)
    if columns.keys().isdisjoint(SOURCES) and not options.given:
        raise _missing(table, "audio", options)
    if "start" not in columns or "end" in columns:  # then a duration only describes the clip
        columns.pop("duration", None)

    for name in (*SCORES, *map(str.casefold, options.target)):
        if name in table.columns:
            columns.setdefault(name, name)
    return columns


def describe_columns(table: Table, columns: dict[str, str], fields: Iterable[str], voting: Collection[str] = ()) -> str:
    """Say which columns were used as what."""
    written = dict(zip(table.columns, table.names, strict=True))
    used = {columns[field]: field for field in fields}
    parts = [written[name] if name == field else f"{written[name]} as {field}" for name, field in used.items()]
    unused = [written[name] for name in written if name and name not in (*used, *voting)]
    if voting:
        parts.append(f"{some(list(voting), 12)} as votes")
    rest = f" Not used: {some(unused, 8)}." if unused else ""
    return f"Columns of {table.path.name}: {', '.join(parts)}.{rest}"


def _names_of(field: str, options: DataOptions) -> list[str]:
    if field not in options.columns:
        return ALIASES[field]
    chosen = column_key(options.columns[field])
    return [] if chosen in SWITCHED_OFF else [chosen]


def _holds(table: Table, name: str, field: str) -> bool:
    """Check the cells of a column whose name could also mean something else."""
    if name == field:
        return True
    cells = (row[name] for row in table.rows.values() if name in row)
    if field == "subset":
        return any(map(subset_of, cells))
    if field == "audio" and name in ("recording", "clip"):
        return any(re.search(r"\.\w{2,4}$", cell) for cell in cells)
    return True


def _missing(table: Table, field: str, options: DataOptions) -> EmotionError:
    return EmotionError(
        f"{table.path} has no column named {options.columns.get(field, field)}. It has: {some(table.names, 12)}. "
        f"Name the right one with data.columns.{field}=NAME."
    )
