"""What to change. Its figures and sentences are those of `advise`."""

from collections.abc import Iterator

from .._advice import fact_lines, gain_of, headline, note_lines, place_line
from .._base import arrays
from .._base.records import from_records
from .blocks import Block, note, table, text
from .roofline import roofline_plot
from .subjects import RunSubject


def advice(run: RunSubject) -> Iterator[Block]:
    own = run.advice
    if not own.hints and not (own.main and own.main["measured_ns"]):
        return
    items = [
        {
            "title": f"{row['id']}: {gain_of(row)}",
            "text": text(row["evidence"]),
            "place": text(place_line(own, row)),
            "fix": "\n".join(map(text, row["fix"].splitlines())),
            "risk": row["risk"],
        }
        for row in (*own.advice, *own.hints)
    ]
    facts, notes = ([*map(text, lines)] for lines in (fact_lines(own), note_lines(own)))
    yield {"kind": "advice", "headline": text(headline(own)), "items": items, "facts": facts, "notes": notes}
    if own.shapes is not None and own.peaks:
        yield from roofline_plot(own.shapes, own.peaks)


def advice_of_runs(runs: list[RunSubject]) -> Iterator[Block]:
    rows = [
        {"run": run.advice.run.label, "id": row["id"], "gain": gain_of(row), "text": row["evidence"]}
        for run in runs
        for row in run.advice.advice
    ]
    if rows:
        titles = {"run": "Run", "id": "Rule", "gain": "Estimated gain", "text": "Evidence"}
        yield table(
            from_records(rows, **dict.fromkeys(titles, arrays.TEXT)), titles, runs[0].budget.rows, "first"
        )
        yield note("The report of one run has the fixes.")
