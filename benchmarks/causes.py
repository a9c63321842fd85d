"""How often `summary` leads with the cause planted in a synthetic job, and how often it blames another."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msprof_analysis as ma
from fixtures.transformer import write_transformer_job
from fixtures.transformer_job import CAUSES, TransformerJob

_BLAMING = ("straggler", "pipeline_imbalance", "start_skew")


def outcome(job: TransformerJob) -> tuple[bool, bool]:
    """Whether the first finding names the cause; and whether any names a wrong rank or stage."""
    with tempfile.TemporaryDirectory() as folder:
        data = ma.summary(write_transformer_job(Path(folder) / "job", job)).to_dict()
    rank = job.hot_expert if job.late_rank is None else job.late_rank
    blamed, first = [own for own in data["findings"] if own["cause"] in _BLAMING], data["findings"][0]
    if rank is not None:
        cause, words = "straggler", [f"Rank {rank}{',' if rank == job.absent_rank else ' '}"]
        words += ["experts"] * (job.hot_expert is not None)
    elif job.heavy_stage is not None:
        cause, words = "pipeline_imbalance", [f"Pipeline stage {job.heavy_stage} "]
    else:
        return not blamed, bool(blamed)
    is_wrong = any(own["cause"] != cause or not own["text"].startswith(words[0]) for own in blamed)
    is_wrong |= any(own["rank"] not in (rank, None) for own in data["stragglers"])
    return first["cause"] == cause and all(word in first["text"] for word in words), is_wrong


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.causes", description=__doc__)
    parser.add_argument("--jobs", type=int, default=100, help="for each cause")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.jobs)
    with ProcessPoolExecutor() as pool:
        for cause in CAUSES:
            found = dict(
                zip(
                    seeds,
                    pool.map(outcome, (TransformerJob.random(seed, cause) for seed in seeds)),
                    strict=True,
                )
            )
            named, wrong = map(sum, zip(*found.values(), strict=True))
            failed = [seed for seed, own in found.items() if own != (True, False)]
            print(f"{cause}: {named} of {len(seeds)} named first, {wrong} wrong; seeds {failed}", flush=True)


if __name__ == "__main__":
    main()
