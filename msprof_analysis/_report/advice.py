"""What to change. Its figures and sentences are those of `advise`."""

from collections.abc import Iterator

from .._advice import fact_lines, gain_of, headline, note_lines, place_line
from .._base import arrays
from .._base.records import from_records
from .._view import Identity
from .blocks import Block, note, table, text
from .roofline import roofline_plot
from .subjects import RunSubject
from .trails import trail_id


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
            "device": row["profile_id"] and run.label(Identity.of(row)),
            "trail": trail_id(run, "advice", index),
        }
        for index, row in enumerate([*own.advice, *own.hints])
    ]
    facts, notes = ([*map(text, lines)] for lines in (fact_lines(own), note_lines(own)))
    device = own.main and run.label(Identity.of(own.main))
    yield {
        "kind": "advice",
        "headline": text(headline(own)),
        "items": items,
        "device": device,
        "facts": facts,
        "notes": notes,
    }


def roofline(run: RunSubject) -> Iterator[Block]:
    own = run.advice
    if own.main and own.shapes is not None and own.peaks:
        device = run.label(Identity.of(own.main))
        if blocks := list(roofline_plot(own.shapes, own.peaks, device)):
            yield note(f"Of {device}, in the time that the advice rests on.")
            yield from blocks


def advice_of_runs(runs: list[RunSubject]) -> Iterator[Block]:
    rows = [
        {"run": run.advice.run.label, "id": row["id"], "gain": gain_of(row), "text": row["evidence"]}
        | {"trail": trail_id(run, "advice", index)}
        for run in runs
        for index, row in enumerate(run.advice.advice)
    ]
    if rows:
        titles = {"run": "Run", "id": "Rule", "gain": "Estimated gain", "text": "Evidence"}
        found = from_records(rows, **dict.fromkeys([*titles, "trail"], arrays.TEXT))
        yield table(found, titles, runs[0].budget.rows, "first", {"id": lambda row: {"trail": row["trail"]}})
        yield note("The report of one run has the fixes.")
