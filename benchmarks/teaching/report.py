"""The table and the figure of docs/training.md, from the stored replies and curves.

python benchmarks/teaching/report.py
"""

import gzip
import json
from pathlib import Path
from statistics import fmean

from neurarch_bench.common.table import render
from neurarch_bench.results.stats import bounded_mean_test, paired_interval
from neurarch_bench.rl import reward
from neurarch_bench.tracks import load_track

HERE = Path(__file__).resolve().parent
FIGURE = HERE.parent.parent / "docs" / "teaching.svg"
WINDOW = 10  # steps in one point of a curve
ARMS = {"warm": "Warm start", "grpo": "Plus GRPO", "shuffled": "Plus GRPO on shuffled rewards"}


def save(folder, arm, replies, curve):
    lines = "".join(json.dumps(line) + "\n" for line in replies)
    (folder / f"{arm}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    if curve:
        (folder / f"{arm}-curve.json").write_text(json.dumps(curve) + "\n")


def rewards_by_level(path):
    by_level = {}
    for line in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        level = load_track("design").find(line["taskId"]).level
        by_level.setdefault(level, []).append(reward(line["taskId"], line["reply"]))
    return by_level


def lead(ours, theirs):
    differences = [a.passed - b.passed for a, b in zip(ours, theirs, strict=True)]
    low, high = paired_interval(differences)
    points = f"{100 * fmean(differences):+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
    return f"{points}, p = {bounded_mean_test(differences):.2g}"


def table(folder=HERE):
    paths = {arm: folder / f"{arm}.jsonl.gz" for arm in ARMS}
    graded = {arm: rewards_by_level(path) for arm, path in paths.items() if path.exists()}
    lines = []
    for level in graded["warm"]:
        for arm, by_level in graded.items():
            own = by_level[level]
            passed = f"{sum(item.passed for item in own)} of {len(own)}"
            gap = lead(graded["grpo"][level], own) if arm != "grpo" and "grpo" in graded else ""
            lines.append([level, ARMS[arm], passed, f"{fmean(map(float, own)):.2f}", gap])
    return render(
        ["Level", "Model", "Passed", "Mean reward", "Lead of GRPO, in points"], lines, "md"
    )


def draw(folder, path):
    import matplotlib

    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "teaching"}
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for arm, label in ARMS.items():
        if (stored := folder / f"{arm}-curve.json").exists():
            curve = json.loads(stored.read_text())
            ends = range(WINDOW, len(curve) + 1, WINDOW)
            axes.plot(ends, [100 * fmean(curve[end - WINDOW : end]) for end in ends], label=label)
    axes.set(xlabel="GRPO step", ylabel="Sampled replies that pass, %", ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(path, metadata={"Date": None})


def main(folder=HERE):
    print(table(folder))
    draw(folder, FIGURE if folder == HERE else folder / FIGURE.name)


if __name__ == "__main__":
    main()
