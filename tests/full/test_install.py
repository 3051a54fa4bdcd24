"""Each way to install, into a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from support.helpers import ROOT
from support.pythons import interpreter

from neurarch_bench import __version__

UV = [sys.executable, "-m", "uv", "--quiet"]
# No UTF-8, and nothing that would find the checkout.
PLAIN = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": ""}


def run(*command, status=0, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | PLAIN, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """From a repository of the files as they are now, committed or not."""
    clone, built = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("built")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    who = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], [*who, "commit", "-m", "All"]):
        run("git", *words, cwd=clone)
    run(*UV, "build", "--python", sys.executable, "--out-dir", built, cwd=clone)
    (wheel,), (sdist,) = built.glob("*.whl"), built.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://localhost{clone}"}


@pytest.mark.parametrize("version", ["3.10", "3.13"])
@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_it_installs_alone_and_runs_every_track(sources, way, version, tmp_path):
    run(*UV, "venv", "--python", interpreter(version), "clean")
    python, command = (tmp_path / "clean" / "bin" / name for name in ("python", "neurarch-bench"))
    pip = sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"
    run(*pip, "install", sources[way])
    assert run(*pip, "list", "--format=freeze").split() == [f"neurarch-bench=={__version__}"]
    assert list(tmp_path.glob("clean/lib/*/site-packages/neurarch_bench/py.typed"))
    assert __version__ in run(command, "--version")
    for flags, passed in (
        (["--out=r.json"], "12/12"),
        (["--track=proposals", "--samples=1"], "8/8"),
        (["--track=systems", "--only=kiln,spam"], "2/2"),
        (["--track=intuition"], "500/500"),
    ):
        printed = run(command, "--providers=reference", *flags)
        assert passed in printed and "\x1b" not in printed
    run(command, "report", "r.json")
    graph = (ROOT / "examples" / "broken_cnn.json").read_bytes()
    (tmp_path / "g.json").write_bytes(graph.replace(b"head", "t\u00eate\u5934".encode()))
    assert "BLOCKED" in run(command, "check", "g.json", "--svg=g.svg", status=1)
    assert "torch extra" in run(command, "mint", "--seed=1", "--out=b.json", status=2)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_with_the_extra_it_runs_the_trained_track(sources, way, tmp_path):
    """The clean environment borrows this one's libraries, so that PyTorch is not fetched again."""
    run(*UV, "venv", "--python", sys.executable, "clean")
    python, command = (tmp_path / "clean" / "bin" / name for name in ("python", "neurarch-bench"))
    (packages,) = tmp_path.glob("clean/lib/*/site-packages")
    pip = sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"
    source = sources[way].as_uri() if way == "wheel" else sources[way]
    run(*pip, "install", source)
    trained = command, "--track=trained", "--only=e2:letters", "--providers=reference"
    assert "torch extra" in run(*trained, status=2)
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert "already satisfied: torch" in run(*pip, "install", f"neurarch-bench[torch] @ {source}")
    assert "1/1" in run(*trained)
