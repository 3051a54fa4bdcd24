"""Scripted models for the loopback server."""

import json
import zlib

from .api_server import Said
from .helpers import TRACK


def knows(tasks):
    """A function from a request to the task that it asks."""
    by_prompt = {TRACK.messages(task)[-1].content: task for task in tasks}
    return lambda request: by_prompt[request.user_texts[0]]


def solved(task):
    return Said(json.dumps({"actions": task.reference}))


def middling(tasks):
    """Solves a third of the tasks at once, a third after feedback, and a third never."""
    task_of = knows(tasks)

    def answer(request):
        task = task_of(request)
        needed = (1, 2, 99)[zlib.crc32(task.id.encode()) % 3]
        return solved(task) if len(request.user_texts) >= needed else Said()

    return answer
