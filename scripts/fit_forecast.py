"""Fit the serving forecast to measurements, print its errors, and draw docs/forecast.svg.

    python scripts/fit_forecast.py

It minimises a robust loss on log(forecast / measured). Each trait's factors are pulled towards 1,
so that a trait with few measurements changes little.
"""

import csv
import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from neurarch_bench import verify  # noqa: E402
from neurarch_bench.common.plots import COLOURS, LogAxis, frame, legend  # noqa: E402
from neurarch_bench.economics import calibration  # noqa: E402
from neurarch_bench.economics.calibration import COVERAGE, Calibration, Fit  # noqa: E402
from neurarch_bench.economics.forecast import Forecast  # noqa: E402
from neurarch_bench.economics.profile import Profile  # noqa: E402
from neurarch_bench.economics.traffic import ENGINES, Traffic  # noqa: E402
from neurarch_bench.interop.check_serving import workload  # noqa: E402
from neurarch_bench.interop.hf_config import import_config  # noqa: E402
from neurarch_bench.interop.options import Options  # noqa: E402

CASES = ROOT / "tests" / "cases"
FOLDS = 5
PULL = 0.8  # the weight of a squared log factor, beside that of a squared log error
# Terms that one kernel or one habit of an engine moves together. A term may be in several.
TOKEN_GROUPS = (
    "weights experts cache",
    "experts",
    "cache",
    "routing",
    "launches routing waits",
    "compute link requests",
    "prefillDense prefillExperts prefillAttention prefillLink prefillActivations prefillLaunches",
    "prefillExperts",
    "prefillLaunches",
)
FIRST_TOKEN_GROUPS = ("ownPrompt", "promptsAhead", "stepsAhead", "admission", "requests")


class Row(NamedTuple):
    model: str
    traffic: Traffic
    tpot: float
    ttft: float


def read_rows():
    """Return the measurements, but for any whose weights could not have fitted."""
    configs = map(json.loads, (CASES / "configs.jsonl").read_bytes().splitlines())
    with (CASES / "serving-measured.csv").open(encoding="ascii", newline="") as file:
        lines = list(csv.DictReader(file))
    names = {line["model"] for line in lines}
    models = {c["name"]: import_config(c["config"]) for c in configs if c["name"] in names}
    profiles = {name: Profile(verify(model.graph)) for name, model in models.items()}
    rows = []
    for line in lines:
        asked = {key: line[key] for key in ("gpu", "weights", "engine", "tp", "ep", "batch")}
        asked |= {"inputTokens": line["prompt"], "outputTokens": line["output"]}
        model = models[line["model"]]
        load = workload(Options.parse(asked, "a row"), model.context, model.quantization, [])
        traffic = Traffic(profiles[line["model"]], load, line["engine"])
        times = (float(line[key]) / 1000 for key in ("tpotMs", "ttftMs"))
        rows.append(Row(line["model"], traffic, *times))
    return [row for row in rows if row.traffic.running_batch()]


def fit(rows, terms, measured, groups, tolerance):
    """Return the factors by which each row's terms best add up to its measurement."""
    names = list(terms[0])
    seconds = np.array([list(own.values()) for own in terms])
    traits = sorted({trait for row in rows for trait in calibration.traits(row.traffic)})
    has = np.array([np.isin(traits, calibration.traits(row.traffic)) for row in rows], float)
    member = np.array([np.isin(names, group.split()) for group in groups], float)
    logs = np.zeros((len(traits), len(groups)))
    for round_number in range(40):  # Gauss-Newton, with rows far off given less weight
        scaled = seconds * np.exp(has @ logs @ member)
        error = np.log(scaled.sum(1) / measured)
        shares = scaled / scaled.sum(1, keepdims=True)
        slopes = (has[:, :, None] * (shares @ member.T)[:, None, :]).reshape(len(rows), -1)
        weight = 1 / (1 + (error / (tolerance * (4 if round_number < 8 else 1))) ** 2)
        curvature = slopes.T @ (slopes * weight[:, None]) + PULL**2 * np.eye(logs.size)
        gradient = slopes.T @ (weight * error) + PULL**2 * logs.ravel()
        logs -= 0.6 * np.linalg.solve(curvature, gradient).reshape(logs.shape)
    by_term = (logs @ member).round(3).tolist()
    return Fit({trait: dict(zip(names, own)) for trait, own in zip(traits, by_term)})


def calibrate(rows):
    unscaled = Calibration(Fit({}), Fit({}), {})
    terms = [Forecast(row.traffic, unscaled).terms for row in rows]
    token = fit(rows, terms, [row.tpot for row in rows], TOKEN_GROUPS, 0.12)
    half_done = unscaled._replace(token=token)
    terms = [Forecast(row.traffic, half_done).first_token_terms() for row in rows]
    first_token = fit(rows, terms, [row.ttft for row in rows], FIRST_TOKEN_GROUPS, 0.3)
    sizes = [calibration.sizes(row.traffic) for row in rows]
    measured = {key: [end(own[key] for own in sizes) for end in (min, max)] for key in sizes[0]}
    return Calibration(token, first_token, measured)


def left_out(rows, labels):
    """Return each row's forecast / measured for both times, from a fit without its label."""
    ratios = np.zeros((len(rows), 2))
    for label in sorted(set(labels)):
        fitted = calibrate([row for row, own in zip(rows, labels) if own != label])
        for index in (index for index, own in enumerate(labels) if own == label):
            row, forecast = rows[index], Forecast(rows[index].traffic, fitted)
            ratios[index] = forecast.tpot / row.tpot, forecast.ttft / row.ttft
    return ratios


def spread(ratios):
    return np.quantile(1 / ratios, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]).round(3).tolist()


def table_line(name, ratios, spreads):
    error = abs(ratios - 1)
    held = [
        np.mean((low <= 1 / own) & (1 / own <= high)) for own, (low, high) in zip(ratios.T, spreads)
    ]
    shares = (np.median(error[:, 0]), np.mean(error[:, 0] <= 0.25), held[0])
    shares += (np.median(error[:, 1]), held[1])
    return f"| {name} | {len(ratios):,} | {' | '.join(f'{share:.0%}' for share in shares)} |"


def plot(rows, ratios):
    points = [(1000 * row.tpot, 1000 * row.tpot * ratio) for row, ratio in zip(rows, ratios)]
    ends = [end(map(end, points)) for end in (min, max)]
    x, y, colours = LogAxis.across(ends), LogAxis.upward(ends), dict(zip(ENGINES, COLOURS))
    body = [
        f'<circle cx="{x.at(real)}" cy="{y.at(told)}" r="1.3" opacity=".5" '
        f'fill="{colours[row.traffic.engine]}"/>'
        for row, (real, told) in zip(rows, points)
    ]
    diagonal = " ".join(f"{x.at(end)},{y.at(end)}" for end in ends)
    body.append(f'<polyline points="{diagonal}" stroke="#7d8799" style="stroke-width:1"/>')
    title = "Forecast ms per token, with the model left out of the fit"
    return frame(title, y.ticks(), x.ticks(), "measured ms per token", [*body, *legend(colours)])


def main():
    rows = read_rows()
    models = np.array([row.model for row in rows])
    by_model = left_out(rows, models)
    spreads = [spread(own) for own in by_model.T]
    for model in sorted(set(models)):
        print(table_line(model.partition("--")[2], by_model[models == model], spreads))
    print(table_line("Each model in turn", by_model, spreads))
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    print(table_line("A random fifth of the rows in turn", left_out(rows, folds), spreads))

    fitted = calibrate(rows)._asdict()
    for key, own in zip(("token", "first_token"), spreads):
        fitted[key] = fitted[key]._replace(spread=own)._asdict()
    calibration.FILE.write_text(json.dumps(fitted, indent=1) + "\n", encoding="ascii")
    (ROOT / "docs" / "forecast.svg").write_text(plot(rows, by_model[:, 0]) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
