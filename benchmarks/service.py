"""The reward service under load, and `dataset` at size: python benchmarks/service.py

Further arguments go to `serve`. Memory is read from /proc, so this needs Linux.
"""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
import time
from collections import Counter
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from support.helpers import COMMAND, TRACK, child_environment, generated  # noqa: E402

from neurarch_bench.rl import reward  # noqa: E402

CLIENTS, SECONDS, TASKS = 64, 30, 240
USUAL = (  # the headers that a client library sends
    b"Host: 127.0.0.1\r\nUser-Agent: benchmark\r\nAccept-Encoding: gzip, deflate\r\n"
    b"Accept: */*\r\nConnection: keep-alive\r\nContent-Type: application/json\r\n"
)
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"


def post(body, length=None, path=b"/grade"):
    head = b"POST %s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n" % (path, USUAL, length or len(body))
    return head + body


def mebibytes(pid):
    """Of a process and its workers."""
    kibibytes = 0
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if re.search(rf"^P?Pid:\s*{pid}$", status := path.read_text(), re.MULTILINE):
                kibibytes += int(re.search(r"VmRSS:\s*(\d+)", status)[1])
    return kibibytes / 1024


async def exchange(connection, request):
    reader, writer = connection
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    return json.loads(await reader.readexactly(int(re.search(rb"Length: (\d+)", head)[1])))


async def load(connect, server, edition, batch):
    """A right and a wrong reply to each task, every answer held against the in-process reward."""
    items = [
        {"taskId": task.id, "reply": reply}
        for task in generated(TASKS, tiers=("core",), edition=edition)
        for reply in (TRACK.policies()["reference"](task, 0), TRACK.slip(task)[0])
    ]
    work = []
    for group in (items[start : start + batch] for start in range(0, len(items), batch)):
        body, path = ({"items": group}, b"/grade/batch") if batch > 1 else (group[0], b"/grade")
        rewards = [reward(item["taskId"], item["reply"]) for item in group]
        work.append((post(json.dumps(body).encode(), path=path), rewards))
    counts, started = Counter(), time.monotonic()

    async def client(position):
        connection = await connect()
        while time.monotonic() < started + SECONDS:
            request, rewards = work[(position := position + 1) % len(work)]
            answer = await exchange(connection, request)
            for got, own in zip(answer.get("results", [answer]), rewards):
                same = (got.get("reward"), got.get("failures")) == (own.value, [*own.failures])
                counts["error" if "error" in got else "right" if same else "wrong"] += 1

    running = asyncio.gather(*(client(37 * n) for n in range(CLIENTS)))
    memory = []
    for _ in range(3):
        await asyncio.sleep(SECONDS / 3 - 0.2)
        memory.append(f"{mebibytes(server.pid):.1f}")
    await running
    print(
        f"edition {edition}, {batch} a request: "
        f"{counts.total() / (time.monotonic() - started):,.0f} grades a second, "
        f"{counts['error']} errors, {counts['wrong']} wrong; {', '.join(memory)} MiB"
    )


async def health_times(connect):
    times = []
    for _ in range(200):
        started = time.perf_counter()
        connection = await connect()
        await exchange(connection, HEALTH)
        times.append(1000 * (time.perf_counter() - started))
        connection[1].close()
        await asyncio.sleep(0.01)
    return f"median {sorted(times)[100]:.1f} ms, worst {max(times):.1f} ms"


async def nuisance(connect):
    print("/health alone:", await health_times(connect))
    stalled = [await connect() for _ in range(600)]
    for _, writer in stalled:
        writer.write(post(b"{", 1000))
    started = time.perf_counter()
    await exchange(await connect(), HEALTH)
    print(f"/health behind a burst of 600 connections: {time.perf_counter() - started:.2f} s")

    async def pester(request):
        while True:
            connection = await connect()
            assert "error" in await exchange(connection, request)
            connection[1].close()
            await asyncio.sleep(0.01)

    bad = (b"nonsense\r\n\r\n", post(b"{'a'" * 1000), post(b"x" * 100_000, 1 << 30))
    pests = asyncio.gather(*map(pester, bad))
    print("/health among stalled, malformed and oversized requests:", await health_times(connect))
    assert pests.cancel(), pests.exception()
    await asyncio.gather(pests, return_exceptions=True)


async def service():
    command = [*COMMAND, "serve", "--port=0", *sys.argv[1:]]
    with subprocess.Popen(command, env=child_environment(), stderr=subprocess.PIPE) as server:
        port = int(re.search(rb":(\d+);", server.stderr.readline())[1])

        def connect():
            return asyncio.open_connection("127.0.0.1", port)

        try:
            for edition, batch in product((2, 1), (1, 16)):
                await load(connect, server, edition, batch)
            await nuisance(connect)
        finally:
            server.terminate()


def dataset(rows=100_000):
    command = [*COMMAND, "dataset", f"--generate={rows}", "--exclude-seed=7"]
    with subprocess.Popen(command, env=child_environment(), stdout=subprocess.PIPE) as writer:
        for number, _ in enumerate(writer.stdout, 1):
            if number in (rows // 10, rows - 100):
                print(f"dataset, at row {number:,}: {mebibytes(writer.pid):.0f} MiB")


if __name__ == "__main__":
    asyncio.run(service())
    dataset()
