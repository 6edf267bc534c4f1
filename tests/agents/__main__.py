"""`make agents`: the tests of real agents, in a network namespace that has nothing but loopback.

Arguments go to pytest, as in `python -m tests.agents -k codex`.
"""

import sys

from tests.support.peer import run_isolated

sys.exit(run_isolated("-m", "pytest", "-o", "testpaths=tests/agents", *sys.argv[1:]).returncode)
