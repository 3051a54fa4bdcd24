import io
import json

from support.helpers import TRACK

from neurarch_bench.serve import mcp


def talk(*messages):
    lines = (m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages)
    sink = io.BytesIO()
    mcp.serve(io.BytesIO(b"\r\n".join(lines)), sink)
    return [json.loads(line) for line in sink.getvalue().splitlines()]


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}


def call(name, **arguments):
    return talk(request("tools/call", name=name, arguments=arguments))[0]["result"]


def test_the_handshake_agrees_on_a_version():
    old, new = talk(
        request("initialize", protocolVersion="2024-11-05"),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request("initialize", protocolVersion="2099-01-01"),
    )
    assert [a["result"]["protocolVersion"] for a in (old, new)] == ["2024-11-05", "2025-11-25"]


def test_a_generated_task_can_be_answered():
    listed = call("generate_tasks", count=2, seed=7)["structuredContent"]
    assert "# Actions" in listed["instructions"] and "reference" not in listed["tasks"][0]
    task = TRACK.find(listed["tasks"][1]["id"])
    graded = call("grade_task", taskId=task.id, actions=task.reference)
    assert json.loads(graded["content"][0]["text"])["pass"]


def test_mistakes_are_answered_and_the_server_goes_on(monkeypatch):
    monkeypatch.setattr(mcp, "MAX_MESSAGE_BYTES", 200)
    mistakes = (b"{", b"7", b"x" * 999, request("prompts/list"), request("tools/call"))
    *errors, pong = talk(*mistakes, b"", request("ping"))
    assert [e["error"]["code"] for e in errors] == [-32700, -32600, -32600, -32601, -32602]
    assert pong == {"jsonrpc": "2.0", "id": 0, "result": {}}
    for result in (call("grade"), call("audit_architecture"), call("generate_tasks", count=51)):
        assert result["isError"] and result["content"][0]["text"]


def test_the_stateless_revision_needs_no_handshake():
    def of(version, method):
        return request(method, _meta={"io.modelcontextprotocol/protocolVersion": version})

    found, listed, refused = talk(
        of("2026-07-28", "server/discover"),
        of("2026-07-28", "tools/list"),
        of("1999", "tools/list"),
    )
    assert found["result"]["supportedVersions"] == refused["error"]["data"]["supported"]
    assert (listed["result"]["resultType"], refused["error"]["code"]) == ("complete", -32022)
