"""Tell whether a project, a script or a saved model will run, without running it."""

from __future__ import annotations

import argparse
import gc
import json
import os
from collections import Counter

from ...check import Finding, Report, Severity, check
from ..terminal import counted, printable

_HEADINGS = {
    Severity.UNREACHED: "In files that no entry point imports",
    Severity.RESTORED: "Restored by `fluid-compat run`",
    Severity.WARNING: "May stop a run",
    Severity.BLOCKS: "Blocks a run",
}
_PLACES, _ENTRIES = 3, 6


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a folder, a script, a notebook or a saved model")
    parser.add_argument(
        "entries", nargs="*", metavar="ENTRY", help="the folder's scripts that you mean to run"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--strict", action="store_true", help="judge it for `run --strict`")
    parser.add_argument("--all", action="store_true", help="list every place of each finding")


def _show_findings(findings: list[Finding], limit: int | None) -> None:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.message, []).append(finding)
    for message, group in groups.items():
        for finding in group[:limit]:
            print(printable(f"  {finding.place}: {message}"))
        if limit and len(group) > limit:
            print(f"    and {counted(len(group) - limit, 'more place')}; --all lists them")


def _show_files(findings: list[Finding]) -> None:
    for file, count in Counter(finding.file for finding in findings).items():
        print(printable(f"  {file} ({count})"))
    print("    --all lists what each holds")


def _show(report: Report, everything: bool) -> None:
    # What matters most comes last, beside the prompt.
    for severity, heading in _HEADINGS.items():
        if findings := [each for each in report.findings if each.severity is severity]:
            print(f"{heading} ({len(findings)})")
            is_whole = everything or severity is Severity.BLOCKS
            if severity is Severity.UNREACHED and not everything:
                _show_files(findings)
            else:
                _show_findings(findings, None if is_whole else _PLACES)
            print()
    if os.path.isdir(report.path):
        for runs, heading in ((True, "Clear"), (False, "Blocked")):
            if names := [name for name, each in report.entries.items() if each is runs]:
                shown = names if everything else names[:_ENTRIES]
                more = f" and {len(names) - len(shown)} more" if shown != names else ""
                print(printable(f"{heading} entry points: {', '.join(shown)}{more}"))
    read = [(report.files, "source file"), (report.models, "saved model")]
    what = " and ".join(counted(*each) for each in read if each[0])
    if report.runs:
        doubts = report.counts[Severity.WARNING]
        print(
            f"Nothing blocks a run, in {what}.",
            *[f"{counted(doubts, 'place')} may."] * bool(doubts),
        )
    else:
        print(f"A run is blocked at {counted(report.counts[Severity.BLOCKS], 'place')}, in {what}.")


def main(arguments: argparse.Namespace) -> int:
    gc.disable()  # what is kept of a project is many small objects, and none is garbage
    try:
        report = check(arguments.path, arguments.strict, arguments.entries)
    finally:
        gc.enable()
    if arguments.json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        _show(report, arguments.all)
    return 0 if report.runs else 1
