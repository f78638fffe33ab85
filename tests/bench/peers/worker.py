"""The peer's end of the pipe: [task, argument...] comes in as a line of JSON, [seconds, answer] goes out."""
import json
import os
import sys
import time
from collections.abc import Callable

# What a task returns. It is called once the clock has stopped, and says what the task found.
Answer = Callable[[], object]


def serve(*tasks: Callable[..., Answer | None]) -> None:
    by_name = {task.__name__: task for task in tasks}
    # Libraries print, too.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        start = time.perf_counter()
        answer = by_name[name](*arguments)
        seconds = time.perf_counter() - start
        print(json.dumps([seconds, answer() if answer else None]), file=replies, flush=True)
        del answer  # or the next task would pay for freeing what it holds
