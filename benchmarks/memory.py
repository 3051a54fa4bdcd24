"""Peak memory of large runs, and the cost of a large report: python benchmarks/memory.py

The report is opened in Chromium, so this needs the `full` extra.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from run import COMMAND, TRACK, child_environment

MB = 10**6
CONTENDERS = 10


def measure(folder, *words):
    """Run a command. Return its seconds, and the peak bytes of its largest process."""
    started = time.perf_counter()
    options = {"cwd": folder, "env": child_environment(), "stdout": subprocess.DEVNULL}
    process = subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - started, 1024 * usage.ru_maxrss


def large_run(folder):
    _, peak = measure(folder, "--generate=10000", "--out=large.json")
    yield "a run of 10,000 tasks with --out, over 150 MB", peak / (150 * MB)
    _, peak = measure(folder, "reproduce", "large.json")
    yield "reproduce on it, over 150 MB", peak / (150 * MB)


def many_files(folder):
    measure(folder, "--generate=120", "--providers=reference,noop", "--out=one.json")
    result = json.loads((folder / "one.json").read_text(encoding="utf-8"))
    (folder / "many").mkdir()
    for number in range(200):
        copy = json.dumps(result | {"submitter": f"lab-{number}"})
        (folder / "many" / f"{number}.json").write_text(copy, encoding="utf-8")
    _, peak = measure(folder, "leaderboard", "many")
    yield "leaderboard on 200 files, over 100 MB", peak / (100 * MB)


def seconds_to_open(page_file):
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page()
        started = time.perf_counter()
        page.goto(page_file.as_uri())
        page.wait_for_selector("h1")
        return time.perf_counter() - started


def large_report(folder):
    cheats = [name for name in TRACK.must_fail() if name != "noop"]
    providers = ",".join(["reference", "noop", *cheats[: CONTENDERS - 2]])
    run, _ = measure(folder, "--generate=1200", f"--providers={providers}", "--out=ten.json")
    build, _ = measure(folder, "report", "ten.json")
    page = folder / "report.html"
    yield "building the report of 10 contenders on 1,200 tasks, over their run", build / run
    yield "its size, over that of the result file", size(page) / size(folder / "ten.json")
    yield "its size, over 10 MB", size(page) / (10 * MB)
    yield "opening it, over 2 seconds", seconds_to_open(page) / 2


def size(path):
    return path.stat().st_size


if __name__ == "__main__":
    for part in (large_run, many_files, large_report):
        with tempfile.TemporaryDirectory() as scratch:
            for name, figure in part(Path(scratch)):
                print(f"{figure:7.2f}  {name}", flush=True)
