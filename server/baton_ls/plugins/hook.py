"""`baton hook AGENT`: an agent's event comes as JSON on standard input, and the answer goes out as JSON.

It must never hurt the agent. Whatever goes wrong, it prints nothing, exits with 0 and notes the cause.
It runs at every prompt, so it imports the rest of Baton only when it may have something to say.
"""

import json
import os
import sys

from baton_ls.plugins import SECONDS
from baton_ls.thread.watch import is_quiet


def main(words: list[str]) -> None:
    """Runs the hook.

    A second word names Baton's default folder, which is slower to find than all the rest.
    """
    agent, home = [*words, "", ""][:2]
    try:
        event = json.loads(sys.stdin.buffer.read())
        if not _has_nothing_to_say(event, os.environ.get("BATON_HOME") or home):
            _answer(agent, event)
    except BaseException as error:
        _fail(agent, error)
    os._exit(0)


def _has_nothing_to_say(event: dict[str, str], home: str) -> bool:
    if event["hook_event_name"] != "UserPromptSubmit" or not os.path.isabs(home):  # noqa: PTH117
        return False
    is_linking = "handoff-2" in event.get("prompt", "")
    return "BATON_HOSTED" in os.environ or (not is_linking and is_quiet(home, event["session_id"]))


def _answer(agent: str, event: dict[str, str]) -> None:
    import threading

    from baton_ls.plugins.events import answer

    timer = threading.Timer(SECONDS, _fail, [agent, f"It took over {SECONDS} s"])
    timer.start()
    output = answer(agent, event)
    timer.cancel()
    if output:
        print(json.dumps(output), flush=True)


def _fail(agent: str, error: BaseException | str) -> None:
    try:
        from baton_ls.plugins.journal import note_failure

        note_failure(agent, error)
    finally:
        os._exit(0)
