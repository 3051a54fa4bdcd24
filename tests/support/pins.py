"""A hash of the tasks and prompts of each family, prompt and edition."""

import hashlib
import json

from support.helpers import ROOT, cli

PINS = ROOT / "tests" / "cases" / "pinned-tasks.json"
_SPLITS = {
    "design curated": "",
    "design curated, short prompt": "--prompt=short",
    "design mix": "--generate=120 --seed=7",
    "proposals curated": "--track=proposals",
    "systems curated": "--track=systems",
    "systems generated": "--track=systems --generate=1 --seed=7",
    "intuition test": "--track=intuition",
    "intuition other sets": "--track=intuition --tier=choices,learning,pairs,unbalanced",
    "intuition 3-shot": "--track=intuition --tier=pairs --prompt=3-shot",
    "intuition 9-shot": "--track=intuition --tier=pairs --prompt=9-shot",
}


def pinned_splits(families, edition):
    """The flags of each split that is pinned, by its name."""
    splits = dict(_SPLITS)
    if edition > 1:
        splits["systems hard"] = "--track=systems --tier=hard"
        splits["design levels"] = "--generate=310 --seed=7 --level=1,2,3,4,5"
        splits["trained curated"] = "--track=trained"
        splits["trained generated"] = "--track=trained --generate=2 --seed=7"
    for family in families:
        splits[f"design {family}"] = f"--families={family} --generate=20 --seed=7"
        splits[f"design {family}, short prompt"] = (
            f"--families={family} --generate=2 --prompt=short"
        )
    return {name: f"{flags} --edition={edition}" for name, flags in splits.items()}


def hash_of(flags):
    outcome = cli("tasks", "--json", "--with-reference", *flags.split())
    assert outcome.status == 0, outcome.err
    return hashlib.sha256(outcome.out.encode()).hexdigest()[:16]


def read_pins():
    return json.loads(PINS.read_text(encoding="utf-8"))
