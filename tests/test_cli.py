import json
import os
import subprocess
from pathlib import Path

import pytest
from support.helpers import (
    COMMAND,
    ROOT,
    TRACK,
    chain,
    child_environment,
    cli,
    linear,
    load,
    save,
    save_lines,
)

from neurarch_bench import verify

GOOD = chain([1, 32], linear("head", 32, 2)).to_json()
BAD = chain([1, 32], linear("head", 31, 2)).to_json()
OLD_STYLE_TASK = {
    "task": {
        "id": "old",
        "spec": "Add a head.",
        "constraints": {
            "mustContainTypes": ["linear"],
            "maxParams": 99,
            "minScore": 50,
            "forbidBlockers": True,
        },
    },
    "start": chain([1, 32]).to_json(),
    "reference": [{"type": "replace_model", **GOOD}],
}


def reference_reply(task_id):
    return {"taskId": task_id, "reply": json.dumps({"actions": TRACK.find(task_id).reference})}


def test_the_main_job_needs_only_the_standard_library():
    command = [COMMAND[0], "-S", *COMMAND[1:], "--providers=reference,noop"]
    out = subprocess.check_output(command, env=child_environment(), text=True)
    assert "12/12" in out and "0/12" in out
    assert list(Path().iterdir()) == []


def test_the_result_file():
    assert (
        cli("--provider", "reference,noop", "--generate", 50, "--seed", -7, "--out=r.json").status
        == 0
    )
    result = load("r.json")
    assert [(e["provider"], e["passed"], e["total"]) for e in result["board"]] == [
        ("reference", 50, 50),
        ("noop", 0, 50),
    ]
    assert {
        "provider",
        "taskId",
        "status",
        "pass",
        "score",
        "failures",
        "failureCategories",
        "tokens",
        "ms",
    } <= result["rows"][0].keys()
    assert cli("reproduce", "r.json").status == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--provders=noop", "did you mean --providers?"),
        ("--gen=5", "unknown flag --gen"),
        ("--providers=refrence", "did you mean reference?"),
        ("chek", "did you mean check?"),
        ("--only=cnn-cifr", "did you mean cnn-cifar?"),
        ("--generate=3 --only=mlp/0/1", "did you mean mlp/0/0?"),
        ("--only=exact-count/7/0", "exact-count@LEVEL/SEED/ORDINAL"),
        ("--generate=5 --families=two-towers", "did you mean two-tower?"),
        ("--generate=5 --tier=servng", "did you mean serving?"),
        ("--generate=5 --tier=hard --families=mlp", "is in tier core"),
        ("--generate=5 --tier=core --level=2 --edition=1", "--level applies to the hard tier"),
        ("--track=desing", "did you mean design?"),
        ("--format=mdd", "did you mean md?"),
        ("--seed=7", "add --generate=N"),
        ("--generate=0", "whole number from 1"),
        ("--generate=5 --curated", "give only one"),
        ("--shard=0/4", "I from 1 to N"),
        ("--out=r.json --traces=./r.json", "the same file"),
        ("--out=-", "use --format=json"),
        ('--providers=groq --extra={"model":"other"}', "may not set model"),
        ("--control", "add --turns=2"),
        ("--temperature=0", "needs a model API"),
        ("--providers=claude", "set ANTHROPIC_API_KEY"),
        ("--providers=openrouter", "needs a model"),
        ("--providers=local:m --base-url=localhost:8000", "such as http://"),
        ("--providers=local:m --base-url=http://u:secret@127.0.0.1", "may hold no password"),
        ("--providers=cmd:no-such-program", "there is no program"),
        ("--out=missing/r.json", "there is no folder"),
        ("check nothing.json", "cannot read nothing.json"),
        ("check .", "no config.json"),
    ],
)
def test_a_mistake_is_an_error_that_says_what_to_do(words, message):
    outcome = cli(*words.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_an_existing_result_is_not_overwritten_silently(monkeypatch):
    monkeypatch.setenv("LEADERBOARD_OUT", "r.json")
    Path("r.json").write_text("precious")
    assert cli().status == 2 and Path("r.json").read_text() == "precious"
    assert cli("--overwrite").status == 0 and load("r.json")["formatVersion"] == 1


def test_check_and_export():
    good = cli("check", save("g.json", GOOD))
    assert good.status == 0 and "head   linear  [1, 2]           66" in good.out
    bad = cli("check", save("b.json", BAD), "--json")
    assert bad.status == 1 and bad.json()["findings"][0]["component"] == "head"
    assert "self.head = nn.Linear(32, 2)" in cli("export", "g.json").out
    assert cli("export", "b.json")[:2] == (1, "")


def test_export_writes_a_file_and_spares_an_existing_one():
    source = cli("export", save("g.json", GOOD)).out
    assert cli("export", "g.json", "--out=m.py").status == 0 and Path("m.py").read_text() == source
    assert "reads it" in cli("export", "g.json", "--out=g.json").err and load("g.json") == GOOD


def test_check_takes_several_files_and_svg_on_either_side():
    outcome = cli("check", "--json", save("g.json", GOOD), "gone.json", save("b.json", BAD))
    assert [line["ok"] for line in outcome.lines()] == [True, None, False] and outcome.status == 2
    assert cli("check", "g.json", "b.json").status == 1
    assert cli("check", "--svg", "g.json") == cli("check", "g.json", "--svg")
    assert "name a FILE" in cli("check").err


def test_check_says_what_it_assumed_or_did_not_read():
    graph = json.loads(json.dumps(GOOD))
    graph["components"][1]["bias"] = False
    assert "head: bias went unread" in cli("check", save("g.json", graph)).out
    config = {"model_type": "llama", "num_kv_heads": 2}
    assert "num_key_value_heads 32" in cli("check", save("config.json", config)).out
    assert "would not be png" in cli("check", "g.json", "--svg", "g.png").err


def test_a_report_is_true_if_the_graph_runs():
    assert verify(GOOD) and not verify(BAD)
    assert cli("check", save("b.json", BAD), "--svg").out.startswith("<svg")


def test_replies_go_by_their_model_or_their_file():
    def author(*lines):
        save_lines("mine.jsonl", [{"taskId": "mlp/7/0", "reply": "x", **line} for line in lines])
        return cli("grade", "mine.jsonl", "--format=json")

    assert list(author({}).json()["models"]) == ["mine"]
    assert list(author({"model": "A"}).json()["models"]) == ["A"]
    assert 'mixes "A" and "B"' in author({"model": "A"}, {"model": "B"}).err
    assert "unequal numbers" in author({}, {}, {"taskId": "mlp/7/1"}).err


def test_a_seed_that_names_a_file_is_flagged():
    assert "--seed-file" in cli("--generate=1", "--seed", save("seed.txt", "secret")).err


def test_check_gives_a_line_for_each_line_even_a_broken_one():
    Path("g.jsonl").write_text(f"{json.dumps(GOOD)}\n\n{{oops\n{json.dumps(BAD)}\n")
    outcome = cli("check", "g.jsonl", "--json")
    assert [line["ok"] for line in outcome.lines()] == [True, None, False]
    assert outcome.status == 2 and "line 3" in outcome.lines()[1]["error"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_read_alike_however_they_were_saved(encoding):
    Path("g.json").write_bytes(json.dumps(GOOD, indent=1).replace("\n", "\r\n").encode(encoding))
    assert cli("check", "g.json", "--json").json()["params"] == 66
    lines = f"{json.dumps(reference_reply('cnn-cifar'))}\r\n\r\n" * 2
    Path("r.jsonl").write_bytes(lines.encode(encoding))
    assert "2/2" in cli("grade", "r.jsonl").out


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b'{\n"components": [1,]}', "line 2"),
        (b"// note\n{}", "no comments"),
        (b'{"name": "caf\xe9"}', "save as UTF-8"),
        (b"[" * 100_000, "nested more than 64"),
    ],
    ids=range(5),
)
def test_an_unreadable_file_is_refused_with_its_cause(data, message):
    Path("g.json").write_bytes(data)
    outcome = cli("check", "g.json")
    assert outcome.status == 2 and message in outcome.err


def test_grade_finds_tasks_by_id_and_takes_repeats_as_samples():
    lines = [
        reference_reply("mlp/7/3"),
        {"taskId": "mlp/7/3", "reply": None},
        reference_reply("autoencoder"),
    ]
    assert cli("grade", save_lines("r.jsonl", lines), "--out=r.json").status == 0
    rows = load("r.json")["rows"]
    assert [(r["sample"], r["status"]) for r in rows] == [(0, "PASS"), (1, "FAIL"), (0, "PASS")]
    assert rows[1]["failureCategories"] == ["unreadable-reply"]
    assert cli("reproduce", "r.json").status == 0
    outcome = cli("grade", "r.jsonl", "--generate=5", "--seed=7")
    assert outcome.status == 2 and "r.jsonl, line 1: in this split, unknown task id" in outcome.err
    message = {"taskId": "autoencoder", "reply": {"role": "assistant", "content": "{}"}}
    assert "must be the model's text" in cli("grade", save_lines("r.jsonl", [message])).err


def test_task_files_of_the_javascript_harness():
    outcome = cli(
        "--tasks",
        save("t.json", {"tasks": [OLD_STYLE_TASK]}),
        "--providers=reference,noop",
        "--out=r.json",
    )
    assert [row["status"] for row in load("r.json")["rows"]] == ["PASS", "FAIL"]
    assert "minScore is ignored" in outcome.err
    assert "at most 99 parameters" in cli("tasks", "--tasks=t.json").out
    Path("t.json").write_text(Path("t.json").read_text().replace("maxParams", "maxParms"))
    assert "did you mean maxParams?" in cli("--tasks=t.json").err
    assert cli("reproduce", "r.json").status == 0


def test_text_stays_text():
    name = "=cmd|<b>\x1b[31m"
    assert "\x1b" not in cli("check", save("g.json", chain([1, 2], (name, name, {})).to_json())).out
    save_lines("r.jsonl", [reference_reply("cnn-cifar")])
    assert "\n'=cmd" in cli("grade", "r.jsonl", "--model", name, "--format=csv").out
    assert r"=cmd\|\<b\>" in cli("grade", "r.jsonl", "--model", name, "--format=md").out


def test_json_lines_may_be_indented_as_by_jq():
    objects = [json.dumps(reference_reply(name), indent=2) for name in ("cnn-cifar", "autoencoder")]
    Path("r.jsonl").write_text("\n".join(objects) + "\n")
    assert "2/2" in cli("grade", "r.jsonl").out
    Path("r.jsonl").write_text("\n".join([*objects, '{\n  "taskId": oops\n}']))
    assert "r.jsonl, line 10, column 13" in cli("grade", "r.jsonl").err


def test_a_closed_pipe_is_no_error():
    command = [*COMMAND, "tasks", "--generate=1000000"]
    with subprocess.Popen(
        command, env=child_environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def unread(*words, **environment):
    """The exit status, when no one reads either output."""
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        streams = {"stdout": pipe, "stderr": pipe, "env": child_environment(**environment)}
        return subprocess.run([*COMMAND, *words], check=False, **streams).returncode


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_changes_no_verdict_and_loses_no_file(server, unbuffered):
    assert unread("check", ROOT / "examples/broken_cnn.json", PYTHONUNBUFFERED=unbuffered) == 1
    assert unread("--providers=claude", "--out=r.json", PYTHONUNBUFFERED=unbuffered) == 0
    assert len(load("r.json")["rows"]) == 12


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device")
@pytest.mark.parametrize("words", [["--generate=2"], ["tasks", "--json"], ["--help"]])
def test_a_full_disk_is_an_error_with_its_cause(words):
    with open("/dev/full", "wb") as full:
        streams = {"stdout": full, "stderr": subprocess.PIPE, "env": child_environment()}
        done = subprocess.run([*COMMAND, *words], check=False, text=True, **streams)
    assert done.returncode == 2
    assert done.stderr == "error: cannot write standard output: No space left on device\n"


def test_traces_hold_the_prompt_and_the_reply():
    cli("--only=autoencoder", "--traces=t.jsonl")
    trace = json.loads(Path("t.jsonl").read_text())
    assert (
        "bottleneck" in trace["messages"][1]["content"]
        and "replace_model" in trace["turns"][0]["reply"]
    )
