import re
import runpy

import pytest
from support.helpers import PAGES, ROOT, assert_shown_output_is_real, console_blocks


def test_the_generated_docs_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts" / "generate_docs.py"))["files"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, (
            "run scripts/generate_docs.py"
        )


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_output_that_the_docs_show_is_real(monkeypatch):
    monkeypatch.chdir(ROOT)
    shown = [block for block in console_blocks() if ".py:" not in block]  # those need PyTorch
    assert len(shown) >= 3
    for block in shown:
        assert_shown_output_is_real(block)


@pytest.mark.full
def test_the_table_of_teaching_follows_from_its_replies():
    table = runpy.run_path(str(ROOT / "benchmarks" / "teaching" / "report.py"))["table"]()
    assert table in (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
