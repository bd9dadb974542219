"""A result as one page that needs no network and runs no script."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from pathlib import Path

from . import charts, text
from .result import Bug, Difference, ProgramResult, Result

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
MOST_PROGRAMS = 12


def _tag(name: str, content: str, style: str = "") -> str:
    """An element that holds text."""
    return f"<{name}{f' class={style}' if style else ''}>{escape(content)}</{name}>"


def _source(difference: Difference) -> Iterator[str]:
    op = difference.op
    if op and op.file:
        yield f"<figure class=source>{_tag('figcaption', f'{op.file}, line {op.line}')}<pre>"
        for number, line in op.source:
            yield _tag("mark" if number == op.line else "span", f"{number:>4}  {line}")
        yield "</pre></figure>"


def _differences(differences: list[Difference]) -> Iterator[str]:
    first, *later = differences
    yield f"<section id=first>{_tag('h2', text.title(first))}<div class=pair><dl>"
    yield from (_tag("dt", label) + _tag("dd", value) for label, value in text.facts(first))
    yield from ["</dl>", *_source(first), "</div>"]
    if later:
        yield from ["<h3>Also</h3><ul>", *(_tag("li", text.brief(each)) for each in later), "</ul>"]
    yield "</section>"


def _bugs(bugs: list[Bug]) -> Iterator[str]:
    yield f"<section id=bugs>{_tag('h2', text.BUGS_TITLE)}{_tag('p', text.BUGS_PREFACE, 'quiet')}"
    for bug in bugs:
        yield _tag("h3", text.bug_place(bug)) + _tag("p", bug.paddle)
        yield _tag("p", f"In this run: {bug.effect}")
    yield "</section>"


def _timings(program: ProgramResult) -> Iterator[str]:
    if rows := list(text.timings(program)):
        yield "<table class=timings><tr><th>Time of a step<th>Paddle<th>Here"
        for label, *seconds in rows:
            yield f"<tr><td>{label}" + "".join(_tag("td", text.duration(each)) for each in seconds)
        yield "</table>"


def _program(program: ProgramResult) -> Iterator[str]:
    yield f"<section class=program>{_tag('h2', program.name)}"
    yield f"{_tag('p', text.standing(program) + '.', 'quiet')}<div class=pair>"
    if curves := charts.losses(program.runs):
        caption = f"Loss ({program.loss}). Each of our steps starts from Paddle's weights."
        yield f"<figure class=loss>{_tag('figcaption', caption)}{curves}</figure>"
    if any(point.share for point in program.points):
        caption = "Error along the graph: each op's largest, in multiples of its tolerance."
        bars = charts.errors(program.points)
        yield f"<figure class=errors>{_tag('figcaption', caption)}{bars}</figure>"
    yield from ["</div>", *_timings(program), "</section>"]


def _body(result: Result) -> Iterator[str]:
    yield f"<header class=status-{result.status}>{_tag('h1', result.verdict.capitalize())}"
    yield _tag("code", result.script) + _tag("p", text.headline(result), "headline") + "</header>"
    if result.differences:
        yield from _differences(result.differences)
    if result.bugs:
        yield from _bugs(result.bugs)
    for program in sorted(result.programs, key=lambda each: -len(each.runs))[:MOST_PROGRAMS]:
        yield from _program(program)
    tolerances = ", ".join(f"{size:g} for {dtype}" for dtype, size in result.tolerances.items())
    notes = [*text.notes(result), f"The tolerance is {tolerances}."]
    yield from [
        "<section><h2>Notes</h2><ul>",
        *(_tag("li", note) for note in notes),
        "</ul></section>",
    ]


def page(result: Result) -> str:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    return (
        "<!doctype html><html lang=en><meta charset=utf-8>"
        '<meta name=viewport content="width=device-width, initial-scale=1">'
        f'<meta http-equiv=Content-Security-Policy content="{POLICY}">'
        f"{_tag('title', f'{result.verdict.capitalize()}: {result.script}')}"
        f"<style>{style}</style><main>{''.join(_body(result))}</main></html>\n"
    )
