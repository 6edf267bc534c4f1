"""What the user types and attaches: slash commands, `@path`, completion and images."""

import base64
import io

import pytest
from PIL import Image

from baton_ls.session.entries import UserMessage
from tests.support.hosted import git, stored
from tests.support.lsp import RequestError
from tests.support.provider import Reply


def png(size):
    Image.new("RGB", size, "red").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


async def test_an_unknown_command_is_refused_and_a_path_is_a_prompt(client, provider):
    session = await client.new()
    with pytest.raises(RequestError, match=r"no command /compcat.* /compact"):
        await client.call("prompt", session, text="/compcat now")
    assert (await client.call("prompt", session, text="/model"))["screen"] == "chooseModel"
    assert not stored(session)
    for text in ("/tmp is full", "/usr/lib/x.so is missing"):
        await client.turn(session, text)
        assert provider.requests[-1].last == text


async def test_an_attached_or_named_file_is_sent_as_the_editor_shows_it(client, provider, workspace):
    for name in ("a.py", "b.py", "my notes.txt"):
        (workspace / name).write_text(f"saved {name}\nsecond line\n")
    client.buffers[workspace / "a.py"] = "unsaved a.py\n"
    text = 'Compare @a.py, @b.py:2 and @"my notes.txt" (ask me@b.py or @nobody)'
    await client.turn(session := await client.new(), text, attachments=[{"path": "a.py"}])

    (message,) = stored(session, UserMessage)
    assert [(each.label, each.text) for each in message.attachments] == [
        ("a.py", "unsaved a.py\n"),
        ("b.py:2", "second line\n"),
        ("my notes.txt", "saved my notes.txt\nsecond line\n"),
    ]
    assert "unsaved a.py" in provider.requests[0].last


async def test_a_name_in_the_text_attaches_no_secrets_and_nothing_from_outside(client, workspace):
    (workspace / ".env").write_text("KEY=1\n")
    (workspace.parent / "outside.txt").write_text("private\n")
    (workspace / "link.txt").symlink_to(workspace.parent / "outside.txt")
    await client.turn(session := await client.new(), "See @.env @../outside.txt @link.txt")
    assert stored(session, UserMessage)[0].attachments == []


async def test_commands_and_paths_are_completed(client, workspace):
    git(workspace, "init")
    (workspace / ".gitignore").write_text("built_cart.py\n")
    (workspace / "src").mkdir()
    for name in ("src/cart.py", "a_cart.py", "built_cart.py", "cart notes.md"):
        (workspace / name).touch()
    session = await client.new()

    async def completed(text):
        result = await client.call("complete", session, text=text)
        return result["replace"], [each["text"] for each in result["items"]]

    assert await completed("/han") == ("/han", ["/handoff "])
    assert await completed("Fix @Cart") == ("@Cart", ['@"cart notes.md" ', "@src/cart.py ", "@a_cart.py "])
    assert await completed("mail me@cart") == ("", [])


async def test_an_image_is_sent_scaled_to_what_providers_take_and_a_damaged_one_is_refused(
    client, provider, workspace
):
    (workspace / "shot.png").write_bytes(png((10, 10)))
    session = await client.new()
    with pytest.raises(RequestError, match="damaged"):
        await client.call(
            "prompt", session, text="See", images=[base64.b64encode(png((99, 99))[:60]).decode()]
        )
    await client.turn(session, "Like @shot.png?", images=[base64.b64encode(png((9000, 90))).decode()])

    sent = [Image.open(io.BytesIO(base64.b64decode(each))) for each in stored(session, UserMessage)[0].images]
    assert [each.size for each in sent] == [(2000, 20), (10, 10)] and provider.requests[0].images == 2
    assert client.updates("user_message_chunk")[0]["attachments"] == ["image 1", "image 2"]


async def test_a_rewind_shows_itself_first_and_leaves_the_turn_out_of_everything(client, provider, workspace):
    await client.turn(session := await client.new(), "Keep this")
    provider.script(Reply(calls=[("bash", {"command": "echo made > made.txt"})]))
    await client.turn(session, "Try zanzibar")
    newest = (await client.call("prompts", session))["prompts"][0]

    shown = await client.call("prompt", session, text=f"/rewind e{newest['entry']}")
    assert "delete made.txt" in shown["message"] and (workspace / "made.txt").exists()
    assert (await client.call("rewindDiff", session, path="made.txt"))["oldText"] == "made\n"
    assert (await client.call("rewind", session))["prompt"]["text"] == "Try zanzibar"
    assert client.updates("reload") and not (workspace / "made.txt").exists()
    assert "zanzibar" not in str(await client.call("load", session))
    assert (await client.call("recall", session, query="zanzibar"))["hits"] == []
    await client.turn(session, "Go on")
    assert "zanzibar" not in provider.requests[-1].text

    await client.call("prompt", session, text="/rewind undo yes")
    assert "zanzibar" in str(await client.call("load", session)) and (workspace / "made.txt").exists()
