import re
import runpy

from support.helpers import ROOT


def test_the_generated_docs_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts" / "generate_docs.py"))["files"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, (
            "run scripts/generate_docs.py"
        )


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
