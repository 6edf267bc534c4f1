import os

from baton_ls.transcripts.homes import agent_home
from baton_ls.transcripts.places import current_log
from tests.support.logs import write_lines

ID = "0123abcd-0000-0000-0000-000000000000"


def test_a_log_that_claude_code_has_moved_is_found_beside_the_stub_that_it_left():
    old, new = (agent_home("claude") / "projects" / name / f"{ID}.jsonl" for name in ("-shop", "-tree"))
    assert current_log("claude", str(old), ID) == old
    write_lines(new, [{"type": "user"}] * 3)
    assert current_log("claude", str(old), ID) == new
    assert current_log("claude", str(write_lines(old, [{}])), ID) == new
    assert current_log("claude", str(old), "*") == old


def test_the_newest_file_of_a_codex_thread_or_a_gemini_session_is_its_log(tmp_path):
    first, rewound = (agent_home("codex") / "sessions" / f"rollout-t-{ID}{end}.jsonl" for end in ("", "_1"))
    for agent, old, new in (("codex", first, rewound), ("gemini", tmp_path / "a.json", tmp_path / "a.jsonl")):
        os.utime(write_lines(old, [{}] * 3), (1, 1))
        assert current_log(agent, str(old), ID) == old
        write_lines(new, [{}])
        assert current_log(agent, str(old), ID) == new
