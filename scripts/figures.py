"""The docs' figures on difficulty, computed from results/. generate_docs.py puts them in place."""

import json
from functools import cache
from pathlib import Path
from statistics import fmean

from neurarch_bench.common.sequences import group_by
from neurarch_bench.common.table import percent, percent_range, render
from neurarch_bench.tracks.design.families import FAMILIES, LEVELS

RESULTS = Path(__file__).resolve().parent.parent / "results"
KEYLESS = {
    "reference": "The search's best",
    "random-search": "The best of 8 random designs, by validation loss",
    "stock-gru": "Each stock design is as wide as the budgets allow",
    "noop": "The start",
}


@cache
def load(name):
    return json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))


def trial(name):
    return load(f"edition-2/trial/{name}")


def table(header, rows):
    return render(header, rows, "md").replace("\\`", "`")


def first_tries(rows):
    return f"{sum(row['turns'][0]['pass'] for row in rows)} of {len(rows)}"


def best_baseline(name):
    return next(entry for entry in ranked(name) if entry["provider"] != "reference")


def ranked(name):
    return sorted(load(name)["board"], key=lambda entry: -entry["avgScore"])


def headline():
    trained, intuition = (trial(name)["board"][0] for name in ("trained", "intuition-test"))
    logistic = percent(best_baseline("edition-2/intuition-test")["passRate"])
    search = ranked("edition-2/trained")[0]["avgScore"]
    rows = [
        ["Design: every family, at every level", first_tries(trial("design-levels")["rows"])],
        ["Design: the hard tier at level 5", first_tries(trial("design-level-5")["rows"])],
        ["Trained", f"A score of {trained['avgScore']}, where a search finds {search}"],
        ["Systems: the standard set", first_tries(trial("systems")["rows"])],
        ["Systems: the hard set", first_tries(trial("systems-hard")["rows"])],
        ["Intuition", f"{percent(intuition['passRate'])}, where the best baseline gets {logistic}"],
        ["Proposals", first_tries(trial("proposals")["rows"])],
    ]
    return table(["Tasks", "A strong model's first try"], rows)


def design_by_level():
    by_tier = group_by(trial("design-levels")["rows"], lambda row: FAMILIES[row["family"]].tiers[0])
    rows = [
        [tier, *(first_tries([row for row in own if row["level"] == level]) for level in LEVELS)]
        for tier, own in by_tier.items()
    ]
    curated = f"It passed {first_tries(trial('design-curated')['rows'])} curated tasks."
    return f"{table(['Tier', *(f'Level {level}' for level in LEVELS)], rows)}\n\n{curated}"


def design_level_5():
    by_family = group_by(trial("design-level-5")["rows"], lambda row: row["family"])
    rows = [[f"`{family}`", first_tries(own)] for family, own in by_family.items()]
    return table(["Family", "Passed at the first try"], rows)


def second_turns():
    rows = [row for name in ("design-levels", "design-level-5") for row in trial(name)["rows"]]
    failed = [row for row in rows if not row["turns"][0]["pass"]]
    with_feedback = sum(row["pass"] for row in failed)
    afresh = sum(row["control"][0]["pass"] for row in failed)
    return (
        f"Of its {len(failed)} failures on those two splits, a second turn with feedback passed "
        f"{with_feedback}, and a fresh try without it passed {afresh}."
    )


def systems_hard():
    rows = trial("systems-hard")["rows"]
    lines = []
    for family, own in group_by(rows, lambda row: row["family"]).items():
        lines.append([f"`{family}`", first_tries(own), f"{fmean(r['score'] for r in own):.0f}"])
    keyless = load("edition-2/systems-hard")["board"]
    entries = sorted([*keyless, *trial("systems-hard")["board"]], key=lambda e: -e["passed"])
    totals = [
        [f"`{e['provider']}`", e["passed"], percent_range(e["interval"]), e["avgScore"]]
        for e in entries
    ]
    return (
        f"{table(['Contender', 'Passed', '95% interval', 'Mean score'], totals)}\n\n"
        f"{table(['Family', 'The model passed', 'Its mean score'], lines)}"
    )


def intuition():
    unbalanced = {e["provider"]: e["passRate"] for e in load("intuition-unbalanced")["board"]}
    entries = [*ranked("edition-2/trial/intuition-test"), *ranked("edition-2/intuition-test")[1:]]
    rows = [
        [
            f"`{entry['provider']}`",
            percent(entry["passRate"]),
            percent_range(entry["interval"]),
            percent(unbalanced.get(entry["provider"])),
        ]
        for entry in entries
    ]
    pairs = trial("intuition-pairs")["board"][0]["measures"]["pairs"]
    flips, stays = (percent(pairs[kind]["bothRight"]) for kind in ("flips", "stays"))
    return (
        f"{table(['Contender', '`test`', '95% interval', '`unbalanced`'], rows)}\n\n"
        f"The model got both halves right in {flips} of the pairs whose winner flips, and in "
        f"{stays} of the others."
    )


def proposition_loop():
    before, after, shuffled = (own["heldOut"] for own in trial("intuition-loop")["snapshots"])
    return (
        f"Of {len(before)} held-out questions, it got {before.count('1')} right with no rules, "
        f"{after.count('1')} with its own, "
        f"and {shuffled.count('1')} with those from shuffled rewards."
    )


def trained():
    entries = [*load("edition-2/trained")["board"], *trial("trained")["board"]]
    rows = [
        [f"`{e['provider']}`", e["avgScore"], e["passed"], KEYLESS.get(e["provider"], "")]
        for e in sorted(entries, key=lambda entry: -entry["avgScore"])
    ]
    low, high = trial("trained")["board"][0]["headline"]["interval"]
    interval = f"The model's 95% interval is {low:.0f} to {high:.0f}."
    return f"{table(['Contender', 'Score', 'Passed', 'It is'], rows)}\n\n{interval}"


def proposals():
    authors = {
        "edition-2/trial/proposals": "The strong model",
        "proposals-torchvision": "torchvision's authors, as traced graphs",
        "proposals-smollm2-360m": "SmolLM2-360M",
        "proposals-smollm2-360m-json": "SmolLM2-360M, held to JSON",
    }
    keys = ("asked", "returned", "blocked", "wrongInterface", "structures")
    rows = [
        [author, name, *(measures[key] for key in keys)]
        for file, author in authors.items()
        for name, measures in load(file)["board"][0]["measures"].items()
    ]
    return table(
        ["Author", "Set", "Asked", "Returned", "Blocked", "Wrong interface", "Structures"], rows
    )
