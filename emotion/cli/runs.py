"""A run or an evaluation on stdout."""

import shlex
from typing import Any

from emotion.cli.tables import print_table, say
from emotion.evaluation.report.scores import group_tables, headline, remarks, score_table, setting
from emotion.evaluation.run import Run
from emotion.inference.answers import SYNTHETIC


def print_run(run: Run) -> None:
    if not run.finished:
        say(f"This fold is done. {run.path} is summarised when the last one is.")
        return
    summary, task = run.summary, run.task
    has_model = bool(summary["folds"] or summary.get("final"))
    say("", headline(summary), *setting(summary))
    scores = score_table(summary, task)
    if scores:
        print_table(scores, strong=True)
    for table in group_tables(summary, task):
        print_table(table)
    say(*remarks(summary, task))
    if summary["synthetic"]:
        say(SYNTHETIC)
    if summary["synthetic"] and has_model:
        say(f"On real data:  emotion fit --model {summary['model']} --data {task.example}")
    say(f"Report:        {run.path / 'report.html'}")
    if has_model:
        say(f"To predict:    emotion predict {shlex.quote(str(run.path))} {' '.join(_arguments(summary))}")


def _arguments(summary: dict[str, Any]) -> list[str]:
    """List what `predict` needs for this model."""
    arguments = ["FILE_OR_FOLDER"]
    for binding in (binding for bindings in summary["inputs"].values() for binding in bindings):
        feature, _, value = binding.partition(":")
        if feature.startswith("text_"):
            arguments.append("--text TEXT")
        if feature == "given":
            arguments.append(f"data.given.{value or 'x'}=VALUES")
    if summary["enroll"]:
        arguments.append("--enroll THAT_SPEAKERS_CLIPS")
    return list(dict.fromkeys(arguments))
