"""A summary's protocol and scores in words, for the terminal and the page alike."""

from typing import Any

from emotion.tasks.base import Scores, Task

SPEAKERS = {
    True: "test speakers WERE heard in training, so expect less on new voices",
    False: "test speakers were never heard in training",
    None: "it is unknown whether test speakers were heard in training",
}


def headline(summary: dict[str, Any]) -> str:
    counts = {"utterances": summary["n"], "speakers": summary["speakers"], "labels": len(summary["labels"])}
    counts["seeds"] = len(summary.get("seeds", ()))
    sizes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count > 1)
    return f"{summary['model']} on {summary['corpus']}: {sizes}"


def setting(summary: dict[str, Any]) -> list[str]:
    speakers = SPEAKERS[summary["speakers_heard"]] if summary["scores"] else "nothing was tested"
    lines = [f"Split: {summary['protocol']}; {speakers}."]
    inputs = summary.get("inputs", {})
    if len(inputs) > 1 or inputs.keys() & {"text", "audio", "face"}:
        slots = [f"{slot} ({' + '.join(names)})" for slot, names in inputs.items()]
        lines.append(f"Inputs: {', '.join(slots)}.")
    return lines


def figure(task: Task, name: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{100 * value:.1f}" if name in task.shares else f"{value:.3f}"


def score_table(summary: dict[str, Any], task: Task) -> list[list[str]]:
    """Make the rows of the table: the header first, and then the test scores, or without any the validation's."""
    names = [name for name in task.titles if name in (summary["scores"] or summary["validation"])]
    if not names:
        return []

    def cells(scores: Scores, suffix: str = "") -> list[str]:
        return [figure(task, name, scores.get(name + suffix)) for name in names]

    by_corpus = []
    for corpus, own in summary.get("by_corpus", {}).items():
        by_corpus.append([f"  {corpus}", *cells(own["scores"])])
        if own["among_own_labels"]:
            by_corpus.append(["    among its own labels", *cells(own["among_own_labels"])])
    rows = [[task.unit, *(task.titles[name] for name in names)]]
    if not summary["scores"]:
        return [*rows, ["validation", *cells(summary["validation"])], *by_corpus]

    title = "validation" if summary.get("tuning") else "test"
    rows.append([f"{title}, synthetic" if summary["synthetic"] else title, *cells(summary["scores"])])
    rows.append([f"  95%, over {summary['resampled']}", *(span(task, name, summary["intervals"]) for name in names)])
    targets = [key.removeprefix("ccc_") for key in summary["scores"] if key.startswith("ccc_")]
    rows += [[f"  {target}", *cells(summary["scores"], f"_{target}")] for target in targets]
    rows += by_corpus
    for unit in ("fold", "seed"):
        if len({fold[unit] for fold in summary["folds"]}) > 1 and f"{unit}_deviation" in summary:
            spread = zip(cells(summary[f"{unit}_mean"]), cells(summary[f"{unit}_deviation"]), strict=True)
            rows.append([f"  by {unit}", *(f"{mean} ±{deviation}" for mean, deviation in spread)])
    if summary["folds"] and summary["validation"] and not summary.get("tuning"):
        rows.append(["validation", *cells(summary["validation"])])
    if summary.get("raters"):
        rows.append(["one rater against the others", *cells(summary["raters"])])
    return rows + [[f"{name.replace('_', ' ')} baseline", *cells(s)] for name, s in summary["baselines"].items()]


def group_tables(summary: dict[str, Any], task: Task) -> list[list[list[str]]]:
    """Make a table for each column of `--by`."""
    names, tables = [name for name in task.titles if name in summary["scores"]][:2], []
    for column, groups in summary.get("by", {}).items():
        rows = [[column, "rows", *(title for name in names for title in (task.titles[name], "95%")), "over"]]
        for value, own in groups.items():
            cells = [(figure(task, name, own["scores"][name]), span(task, name, own["intervals"])) for name in names]
            rows.append([value, str(own["n"]), *(cell for pair in cells for cell in pair), own["resampled"]])
        tables.append(rows)
    return tables


def span(task: Task, name: str, intervals: dict[str, list[float]]) -> str:
    return " to ".join(figure(task, name, end) for end in intervals.get(name, ())) or "-"


def remarks(summary: dict[str, Any], task: Task) -> list[str]:
    """List the notes, after a plain word if the linear baseline did better."""
    name = next(iter(task.titles))
    ours, linear = summary["scores"].get(name), summary["baselines"].get("linear", {}).get(name)
    if ours is None or linear is None or not is_better(task, name, linear, ours):
        return summary["notes"]
    figures = f"{task.titles[name]} {figure(task, name, linear)} against {figure(task, name, ours)}".replace("\n", " ")
    return [f"The linear baseline beat this model: {figures}.", *summary["notes"]]


def is_better(task: Task, name: str, first: float, second: float) -> bool:
    return first > second if name in (*task.shares, *task.rankings) else first < second
