"""The sentences with which a table of many runs begins."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from .._base.records import Record
from .._base.wording import listed, shortened
from .labels import sizes_of
from .noise import PAUSE_SHIFT, kernel_shift, noise_of_medians


def ranking(runs: list[Record]) -> Iterator[str]:
    units = Counter(own["unit"] for own in runs if own["step_ns"] is not None)
    if max(units.values(), default=0) < 2:
        yield f"The {len(runs):,} runs cannot be ranked, since no two are measured alike."
        return
    alike = [own for own in runs if own["unit"] == units.most_common(1)[0][0]]
    yield f"The fastest: {_winners(alike, 'step_ns')}."
    is_idle = all(2 * (own["free_ns"] or 0) > own["compute_ns"] for own in alike)
    if is_idle and (by_compute := _winners(alike, "compute_ns")) != _winners(alike, "step_ns"):
        yield f"But the device idles much, and by compute alone it is: {by_compute}."
    if others := [own["label"] for own in runs if own not in alike]:
        yield f"Not ranked, for lack of data or of comparable steps: {listed(others, 3)}."


def _winners(runs: list[Record], figure: str) -> str:
    if runs[0]["size"] is None:
        first, *equals = _fastest(runs, figure)
        return shortened(first["label"], 40) + (
            f", with {_names(equals, 'label')} within the noise" if equals else ""
        )
    wins = defaultdict(list)
    for size in sizes_of(runs):
        rivals = [own for own in runs if own["size"] == size]
        best = _fastest(rivals, figure)
        names = _names([own for own in rivals if own in best], "variant")
        wins[
            names if len(best) < len(rivals) else "none clearly" if rivals[1:] else f"{names}, alone,"
        ].append(size)
    return "; ".join(f"{names} at {listed(sizes)}" for names, sizes in wins.items())


def _fastest(runs: list[Record], figure: str) -> list[Record]:
    """That run, and those within the noise of it."""
    first, *others = sorted(runs, key=lambda own: own[figure])

    def is_equal(run: Record) -> bool:
        noise = float(kernel_shift(run["compute_ns"] / max(run["kernels"], 1))) * run["compute_ns"]
        if figure == "step_ns":
            noise = max(
                noise + PAUSE_SHIFT * (run["step_ns"] - run["compute_ns"]), noise_of_medians(first, run)
            )
        return bool(run[figure] - first[figure] <= noise)

    return [first, *filter(is_equal, others)]


def _names(runs: list[Record], key: str) -> str:
    names = [shortened(own[key], 40) for own in runs]
    return " and ".join(names) if len(names) < 3 else listed(names, 3)
