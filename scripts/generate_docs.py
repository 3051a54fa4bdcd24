"""Write the docs that follow from the code and results/. A test fails if they are out of date."""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "scripts")]

import figures  # noqa: E402

from neurarch_bench import verify  # noqa: E402
from neurarch_bench.edits import ACTIONS  # noqa: E402
from neurarch_bench.interop.svg import draw  # noqa: E402
from neurarch_bench.layers import KINDS, catalog  # noqa: E402
from neurarch_bench.layers.roles import ROLES  # noqa: E402
from neurarch_bench.layers.rules import RULES  # noqa: E402
from neurarch_bench.results.schema import SCHEMA  # noqa: E402
from neurarch_bench.tracks.base import SHARED_FAILURE_KINDS  # noqa: E402
from neurarch_bench.tracks.design.about import FAILURE_KINDS  # noqa: E402
from neurarch_bench.tracks.design.requirements import REQUIREMENTS  # noqa: E402
from neurarch_bench.tracks.design.requirements.settings import MEASURES  # noqa: E402


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(text):
    return f"`{text}`" if text else ""


def layer_row(entry):
    kinds = [KINDS[name] for name in entry.names]
    names = ", ".join(
        code(kind.type_name) + "".join(f" (or `{name}`)" for name in kind.other_names)
        for kind in kinds
    )
    aliases = [
        f"`{field.key}` is also {' or '.join(map(code, field.aliases))}"
        for field in kinds[0].fields.values()
        if field.aliases
    ]
    unoffered = [] if kinds[0].offered else ["No task offers it"]
    remarks = ". ".join([entry.doc, *aliases, *unoffered])
    return [names, code(entry.parameters), entry.takes, remarks]


def reference():
    kinds = catalog.describe_kinds()
    sections = {
        "Layers": "B is the batch, L tokens, D width and C channels. `x=1` is a default and `x?` "
        "is optional. A spatial size is one number or one per axis. A negative `dim` counts from "
        "the end.\n\n"
        + table(["type", "parameters", "takes", "is"], map(layer_row, catalog.entries(kinds))),
        "Actions": table(
            ["type", "fields", "effect"],
            ([code(name), code(kind.signature()), kind.doc] for name, kind in ACTIONS.items()),
        ),
        "Findings": table(["rule", "meaning"], ([code(r), text] for r, text in RULES.items())),
        "Failures on the design track": table(
            ["category", "meaning"],
            ([code(k), text] for k, text in (SHARED_FAILURE_KINDS | FAILURE_KINDS).items()),
        ),
        "Roles": "\n".join(f"- {line}" for line in catalog.role_lines(ROLES, kinds)),
        "Requirements": table(
            ["type", "fields", "checks"],
            (
                [code(name), code(kind.signature()), " ".join(kind.__doc__.split())]
                for name, kind in sorted(REQUIREMENTS.items())
            ),
        ),
        "Measures of a `setting`": table(
            ["measure", "reads as"],
            ([code(name), m.sentence.format("...")] for name, m in MEASURES.items()),
        ),
    }
    head = "# Reference\n\nGenerated from the code by `python scripts/generate_docs.py`.\n"
    return head + "".join(f"\n## {title}\n\n{body}\n" for title, body in sections.items())


def with_figures(page):
    """Return a page with each marked block filled by the function of figures.py that it names."""

    def fill(block):
        return f"<!-- figures: {block[1]} -->\n\n{getattr(figures, block[1])()}\n\n<!-- end -->"

    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.sub(r"<!-- figures: (\w+) -->.*?<!-- end -->", fill, text, flags=re.S)


def files():
    example = json.loads((ROOT / "examples" / "broken_cnn.json").read_text(encoding="utf-8"))
    return {
        "reference.md": reference(),
        **{page: with_figures(page) for page in ("difficulty.md", "../README.md")},
        "result.schema.json": json.dumps(SCHEMA, indent=1) + "\n",
        "broken-cnn.svg": draw(verify(example)) + "\n",
    }


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / "docs" / name).write_text(text, encoding="utf-8", newline="\n")
