"""The batch routes of Anthropic and OpenAI, for the loopback server."""

import json
import re
from email.parser import BytesParser

_TIMES = dict.fromkeys(("created_at", "expires_at"), "2026-12-26T00:00:00Z")


class Batches:
    """`answer(wire, body)` gives a request's status and body. A batch ends after `polls` looks."""

    def __init__(self, answer):
        self._answer, self.polls = answer, 1
        self.sent, self.files = [], {}
        self.after_create = lambda: None  # may return a fault, once the batch exists

    def route(self, method, url, headers, data):
        """Return the answer's body, or None for another route."""
        path = url.partition("?")[0]
        if path.endswith("/v1/files"):
            return self._upload(headers, data)
        if found := re.search(r"/v1/files/([\w-]+)/content$", path):
            return self.files[found[1]]
        if not (found := re.search(r"/v1/(messages/)?batches(?:/(\w+))?(/results)?$", path)):
            return None
        show = self._anthropic if found[1] else self._openai
        if method == "POST":
            self.sent.append(self._create(json.loads(data), url))
            return self.after_create() or show(self.sent[-1])
        if not found[2]:
            return {"data": [show(batch) for batch in reversed(self.sent)], "has_more": False}
        batch = self.sent[int(found[2].removeprefix("b"))]
        batch["looks"] += 1
        return self._results(batch, self._anthropic_line) if found[3] else show(batch)

    def _upload(self, headers, data):
        form = BytesParser().parsebytes(
            f"Content-Type: {headers['content-type']}\n\n".encode() + data
        )
        parts = {p.get_param("name", header="content-disposition"): p for p in form.get_payload()}
        assert parts["purpose"].get_payload() == "batch"
        self.files[name := f"file-{len(self.files)}"] = parts["file"].get_payload()
        return {"id": name, "object": "file", "bytes": len(data), "purpose": "batch"}

    def _create(self, body, url):
        if "requests" in body:
            entries = [(e["custom_id"], "anthropic", e["params"]) for e in body["requests"]]
        else:
            lines = list(map(json.loads, self.files[body["input_file_id"]].splitlines()))
            assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
            wire = "chat" if "chat" in body["endpoint"] else "responses"
            entries = [(line["custom_id"], wire, line["body"]) for line in lines]
        assert all(re.fullmatch(r"[\w-]{1,64}", e[0]) and "stream" not in e[2] for e in entries)
        results = [(name, *self._answer(wire, asked)) for name, wire, asked in entries]
        return {
            "id": f"b{len(self.sent)}",
            "body": body,
            "results": results,
            "looks": 0,
            "url": url,
        }

    def _results(self, batch, line):
        return "".join(json.dumps(line(*result)) + "\n" for result in reversed(batch["results"]))

    def _anthropic_line(self, name, status, body):
        failed = {"type": "errored", "error": {"type": "error", **body}}
        result = {"type": "succeeded", "message": body} if status == 200 else failed
        return {"custom_id": name, "result": result}

    def _anthropic(self, batch):
        ended, count = batch["looks"] > self.polls, len(batch["results"])
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return _TIMES | {
            "id": batch["id"],
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": count},
            "results_url": f"{batch['url']}/{batch['id']}/results" if ended else None,
        }

    def _openai(self, batch):
        def line(name, status, body):
            return {"custom_id": name, "response": {"status_code": status, "body": body}}

        shown = batch["body"] | {"id": batch["id"], "object": "batch", "created_at": 1}
        if batch["looks"] <= self.polls:
            return shown | {"status": "in_progress"}
        self.files[f"out-{batch['id']}"] = self._results(batch, line)
        return shown | {"status": "completed", "output_file_id": f"out-{batch['id']}"}
