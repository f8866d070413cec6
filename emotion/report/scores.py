"""A summary's protocol and scores in words, for the terminal and the page alike."""

from typing import Any

from emotion.tasks.base import Scores, Task

SYNTHETIC = "SYNTHETIC: made with the demo corpus. This says nothing about real speech."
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
    lines = [f"Split: {summary['protocol']}; {SPEAKERS[summary['speakers_heard']]}."]
    if len(inputs := summary.get("inputs", {})) > 1 or inputs.keys() & {"text", "audio", "face"}:
        lines.append(f"Inputs: {', '.join(slot + ' (' + ' + '.join(names) + ')' for slot, names in inputs.items())}.")
    return lines


def figure(task: Task, name: str, value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}" if name in task.shares else f"{value:.3f}"


def score_table(summary: dict[str, Any], task: Task) -> list[list[str]]:
    """The header first, and then the test row."""
    names = [name for name in task.titles if name in summary["scores"]]

    def cells(scores: Scores, suffix: str = "") -> list[str]:
        return [figure(task, name, scores.get(name + suffix)) for name in names]

    bounds = (summary["intervals"].get(name) for name in names)
    spans = [
        " to ".join(figure(task, name, end) for end in ends) if ends else "-"
        for name, ends in zip(names, bounds, strict=True)
    ]
    rows = [
        [task.unit, *(task.titles[name] for name in names)],
        ["test, synthetic" if summary["synthetic"] else "test", *cells(summary["scores"])],
        [f"  95%, over {summary['resampled']}", *spans],
    ]
    targets = [key[4:] for key in summary["scores"] if key.startswith("ccc_")]
    rows += [[f"  {target}", *cells(summary["scores"], f"_{target}")] for target in targets]
    if len(summary["folds"]) > 1:
        spread = zip(cells(summary["fold_mean"]), cells(summary["fold_deviation"]), strict=True)
        rows.append(["  by fold", *(f"{mean} ±{deviation}" for mean, deviation in spread)])
    if summary["folds"]:
        rows.append(["validation", *cells(summary["validation"])])
    return rows + [[f"{name.replace('_', ' ')} baseline", *cells(s)] for name, s in summary["baselines"].items()]
