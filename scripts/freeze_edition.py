"""Write the newest edition's families, requirements and prompt to tasks/editions/N.json.

Run it once, when an edition is released and before the next is added to `EDITIONS`.
"""

import json
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from neurarch_bench.common.editions import NEWEST  # noqa: E402
from neurarch_bench.tracks.design.editions import ReleasedEdition  # noqa: E402
from neurarch_bench.tracks.design.families import FAMILIES  # noqa: E402
from neurarch_bench.tracks.design.requirements import REQUIREMENTS  # noqa: E402
from neurarch_bench.tracks.design.system_prompt import wording_of  # noqa: E402

if __name__ == "__main__":
    edition = ReleasedEdition(list(FAMILIES), sorted(REQUIREMENTS), wording_of(NEWEST))
    with open(ROOT / "tasks" / "editions" / f"{NEWEST}.json", "x", encoding="utf-8") as file:
        file.write(json.dumps(edition.to_json(), indent=1) + "\n")
