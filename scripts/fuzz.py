"""Fuzz a reader with atheris: python scripts/fuzz.py replies|graphs [libFuzzer's flags]"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

with atheris.instrument_imports(include=["neurarch_bench"]):
    from support.helpers import cases

    from neurarch_bench import BenchError
    from neurarch_bench.cli.check_view import describe
    from neurarch_bench.common.files import decode, parse_json
    from neurarch_bench.interop.check import Options, check
    from neurarch_bench.interop.svg import draw
    from neurarch_bench.interop.torch_export import export_source
    from neurarch_bench.layers import KINDS
    from neurarch_bench.tracks import load_track
    from neurarch_bench.tracks.systems.behaviours import MODES

    IDS = {"design": "cnn-cifar", "proposals": "spam", "systems": "kiln", "intuition": "test/0"}
    TRACKS = [(track := load_track(name), track.find(task_id)) for name, task_id in IDS.items()]

# One short scenario, or the simulator would take all the time.
track, problem = TRACKS[2]
TRACKS[2] = track, problem.changed(scenarios=problem.scenarios[:1], rate=0.05)


def replies(data):
    for track, task in TRACKS:
        grade = track.grade(task, data.decode("utf-8", "replace"))
        json.dumps([grade.facts, grade.passed or track.feedback(task, grade)], allow_nan=False)


def graphs(data):
    with contextlib.suppress(BenchError):
        answer, report = check(parse_json(decode(data, "file"), "file"), "file", Options(samples=9))
        json.dumps(answer, allow_nan=False)
        if report is not None:
            describe(answer)
            draw(report)
        if report:
            compile(export_source(report), "exported", "exec")


def starting_points(target):
    if target is replies:
        own = (track.policies()["reference"](task, 0) for track, task in TRACKS)
        return [*own, *(case["reply"] for case in cases("replies.jsonl"))]
    plain = [
        {k: c[k] for k in ("components", "connections")} for c in cases("graphs.jsonl.gz")[:150]
    ]
    edited = [
        g | {"components": [{"id": c["name"], "position": 0, **c} for c in g["components"]]}
        for g in plain[:60]
    ]
    return map(json.dumps, [*plain, *edited, *(case["config"] for case in cases("models.jsonl"))])


if __name__ == "__main__":
    target = {"replies": replies, "graphs": graphs}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, text in enumerate(starting_points(target)):
            (corpus / str(number)).write_bytes(text.encode("utf-8", "replace"))
        kinds = {**KINDS, **MODES}
        tokens = {*kinds, *(key for kind in kinds.values() for key in kind.fields)}
        tokens |= {"null", "true", "[]", "{}", "-1", "1e308", "9223372036854775807", "<think>"}
        words.write_text("".join(f'"{token}"\n' for token in sorted(tokens)))
        longest = 800 if target is replies else 8000  # the loose reader is slow when instrumented
        flags = [f"-dict={words}", "-timeout=10", f"-max_len={longest}", *sys.argv[2:]]
        atheris.Setup([sys.argv[0], *flags, str(corpus)], target)
        atheris.Fuzz()
