import pytest

from baton_ls.session.actions import action_of, kind_of
from baton_ls.session.entries import Action, Change, Task, ToolCall


def action(name, /, **arguments):
    call = ToolCall("a", name, arguments)
    assert kind_of(call) == action_of(call).kind
    return action_of(call)


@pytest.mark.parametrize(
    ("found", "changes"),
    [
        (action("mcp__filesystem__edit_file", path="a"), [Change("edit", "a")]),
        (action("mcp__filesystem__write_file", path="a"), [Change("write", "a")]),
        (action("mcp__fs__move_file", source="a", destination="b"), [Change("edit", "a", moved_to="b")]),
        (action("mcp__serena__replace_symbol_body", relative_path="a"), [Change("edit", "a")]),
        (action("mcp__filesystem__edit_file", path="a", dryRun=True), []),
        (action("mcp__github__delete_file", path="a", repo="shop"), []),
        (action("mcp__wiki__create", path="a"), []),
    ],
)
def test_only_mcp_tools_that_change_local_files_are_changes(found, changes):
    assert list(found.changes) == changes


@pytest.mark.parametrize(
    "found",
    [
        action("TodoWrite", todos=[{"content": "A", "status": "completed"}, {"content": "B"}]),
        action(
            "update_plan", plan=[{"step": "A", "status": "completed"}, {"step": "B", "status": "pending"}]
        ),
        action("write_todos", todos=[{"description": "A", "status": "completed"}, {"description": "B"}]),
        action("todo", items=[{"text": "A", "status": "done"}, {"text": "B", "status": "pending"}]),
        action("update_todo", todos="- [x] A\n- [ ] B\n"),
    ],
)
def test_every_agents_list_gives_the_same_tasks(found):
    assert found == Action("todo", tasks=(Task("1", "A", "done"), Task("2", "B", "pending")))


def test_a_merge_changes_only_the_tasks_that_it_names():
    found = action("TodoWrite", merge=True, todos=[{"id": "b", "status": "cancelled"}])
    assert (found.tasks, found.replaces_tasks) == ((Task("b", "", "dropped"),), False)


@pytest.mark.parametrize(
    ("words", "text", "posix"),
    [
        (["bash", "-lc", "ls | wc"], "ls | wc", True),
        (["C:\\pwsh.exe", "-NoProfile", "-Command", "dir"], "dir", False),
        (["cmd", "/c", "dir"], "dir", False),
        (["python", "-c", "print(1)"], "python -c 'print(1)'", True),
    ],
)
def test_a_command_is_taken_out_of_its_shell(words, text, posix):
    found = action("shell", command=words)
    assert (found.text, found.posix) == (text, posix)
