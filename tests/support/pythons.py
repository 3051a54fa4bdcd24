import os
import shutil
import subprocess
from pathlib import Path

import pytest


def interpreter(version):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for path in (*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if path and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    pytest.fail(f"the full tests need python{version}, on PATH or under pyenv")
