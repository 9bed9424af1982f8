"""Tables of test_gpu.py's timings, and whether they meet the targets: python -m benchmarks.gpu_report TIMINGS.json...

It exits with 1 if a target is missed.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

OVER_COMPILED, OF_COPY_BANDWIDTH = 2.0, 0.7
SLOWEST_MS = {"lssdet": 0.40, "lssdet-edge": 0.15}
FEWEST_TILES = {"lssdet-edge": 20_000}
HELD_OPS = ("csat", "ghost", "ms_pool")


def verdicts(rows):
    """Each target that the rows cover, as whether it is met and what was measured."""
    models = {(r["subject"], r["way"], r["batch"]): r["p50"] for r in rows if r.get("copies") is False}
    for (name, way, batch), seconds in models.items():
        if way == "cuda" and batch == 1:
            ratio = models.get((name, "compiled", 1), 0) / seconds
            yield ratio >= OVER_COMPILED, f"{name} is {ratio:.2f}x torch.compile"
            if name in SLOWEST_MS:
                yield 1000 * seconds <= SLOWEST_MS[name], f"{name} takes {1000 * seconds:.3f} ms"
        elif way == "cuda" and name in FEWEST_TILES:
            yield batch / seconds >= FEWEST_TILES[name], f"{name} runs {batch / seconds:.0f} tiles a second"

    totals = defaultdict(lambda: defaultdict(float))  # over the shapes that the models use
    for row in (row for row in rows if row.get("op") in HELD_OPS):
        totals[row["op"], row["batch"]][row["way"]] += row["p50"]
        totals[row["op"], row["batch"]]["copy"] += row["copy"] * (row["way"] == "ours")
    for (op, batch), times in totals.items():
        ratio, share = (
            each / (times["ours"] or float("inf")) for each in (min(times["eager"], times["compiled"]), times["copy"])
        )
        met = ratio >= OVER_COMPILED or share >= OF_COPY_BANDWIDTH
        yield met, f"{op} at batch {batch} is {ratio:.2f}x PyTorch, and at {share:.0%} of the copy bandwidth"


def main(*paths):
    rows = [entry["extra_info"] for path in paths for entry in json.loads(Path(path).read_text())["benchmarks"]]
    print(f"# {rows[0]['card']}\n\ntorch {rows[0]['torch']}, float16, by `benchmarks/gpu_check.sh`.\n")
    print("| Model or op | Batch | Run by | Copies | p50 µs | p99 µs |\n|---|---|---|---|---|---|")
    for row in sorted(rows, key=lambda row: ("op" in row, row["subject"], row["batch"], row.get("copies", False))):
        labels = f"{row['subject']} | {row['batch']} | {row['way']} | {'yes' if row.get('copies') else 'no'}"
        print(f"| {labels} | {1e6 * row['p50']:.1f} | {1e6 * row['p99']:.1f} |")
    results = list(verdicts(rows))
    print("\n" + "\n".join(f"- {'Met' if met else '**Missed**'}: {text}." for met, text in results))
    return int(not all(met for met, _ in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
