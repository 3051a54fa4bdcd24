"""Rebuild what follows from the newest edition: its keyless baselines, its pins and the board.

    python scripts/rebuild_baselines.py

Run it after any change to that edition's tasks or prompts. A file that would only get a new date
is left as it is. The trained track takes half an hour of one core, so it is rebuilt only when its
tasks have changed. Earlier editions are never touched. Nor is the trial, whose changed tasks must
be asked again.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.helpers import cli, load, without_times  # noqa: E402
from support.pins import PINS, hash_of, pinned_splits, read_pins  # noqa: E402

from neurarch_bench.common.editions import NEWEST  # noqa: E402
from neurarch_bench.tracks.design.families import families_of  # noqa: E402

FOLDER = ROOT / "results" / f"edition-{NEWEST}"
RULES = "rule-largest,rule-norm,rule-highest-rate,rule-effective-rate"
RETRIES = "--providers=reference,noop --turns=2"  # so that they share a board with the trial
BASELINES = {
    "design-curated": "--providers=reference,noop,game-eraser",
    "design-120-seed-7": "--providers=reference,noop,game-eraser --generate=120 --seed=7",
    "design-levels": f"{RETRIES} --generate=155 --seed=7 --level=1,2,3,4,5",
    "design-level-5": f"{RETRIES} --generate=18 --seed=8 --tier=hard --level=5",
    "proposals": "--track=proposals --providers=reference",
    "systems": "--track=systems --providers=reference,noop,chain,max-units",
    "systems-hard": "--track=systems --tier=hard --providers=reference,chain,stock-retry",
    "intuition-test": f"--track=intuition --providers=reference,random,{RULES},logistic,tree",
    "intuition-pairs": "--track=intuition --tier=pairs --providers=rule-effective-rate,logistic",
}
STOCK = "stock-mlp,stock-cnn,stock-gru,stock-transformer"
TRAINED = f"--track=trained --providers=reference,noop,{STOCK},random-search"


def run(*words):
    outcome = cli(*words)
    if outcome.status:
        sys.exit(outcome.err)


def rebuild(name, flags, scratch):
    fresh, kept = Path(scratch) / f"{name}.json", FOLDER / f"{name}.json"
    run(*flags.split(), "--as=maintainers", f"--out={fresh}")
    if not kept.exists() or without_times(load(kept)) != without_times(load(fresh)):
        kept.write_bytes(fresh.read_bytes())
        print(f"wrote {kept.relative_to(ROOT)}")


def main():
    FOLDER.mkdir(exist_ok=True)
    splits, old = pinned_splits(families_of(NEWEST), NEWEST), read_pins()
    new = {name: hash_of(flags) for name, flags in splits.items()}
    retrain = new["trained curated"] != old[str(NEWEST)].get("trained curated")
    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in (BASELINES | ({"trained": TRAINED} if retrain else {})).items():
            rebuild(name, flags, scratch)
    pins = old | {str(NEWEST): new}
    PINS.write_text(json.dumps(pins, indent=1) + "\n", encoding="utf-8")
    run("leaderboard")


if __name__ == "__main__":
    os.chdir(ROOT)
    main()
