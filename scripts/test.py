"""Set up .venv and run every check.

    python scripts/test.py           lint, types, import order and the quick tests
    python scripts/test.py --full    also the tests against PyTorch, vendors' SDKs and a browser

Further arguments go to pytest.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *arguments: str) -> None:
    print("+", program, *arguments, flush=True)
    status = subprocess.run([BIN / program, *arguments], cwd=ROOT, check=False).returncode
    if status:
        sys.exit(status)


def main() -> None:
    if not any(BIN.glob("pip*")):
        venv.create(BIN.parent, with_pip=True)
    extras = "dev,full" if "--full" in sys.argv else "dev"
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]")
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")
    run("lint-imports")
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already share the cores
    run("pytest", "-q", "--numprocesses=2", "--dist=worksteal", *sys.argv[1:])


if __name__ == "__main__":
    main()
