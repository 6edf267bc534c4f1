"""The line that the user types in, below all output, and what is going on above it."""

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completion, DummyCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout

from baton_ls.cli.terminal import Terminal
from baton_ls.errors import BatonError
from baton_ls.host.chat.attachments import Extras
from baton_ls.host.chat.completion import complete
from baton_ls.host.host import LiveSession
from baton_ls.text import strip_escapes

_COMPLETABLE = re.compile(r'(?:\A/|@)\S*\Z|@"[^"]*\Z')


class Keyboard(DummyCompleter):
    def __init__(self, live: LiveSession, terminal: Terminal) -> None:
        self._live, self._terminal, self._stays = live, terminal, terminal.is_chat
        self._taken_back: list[int] = []  # their attachments go with the next message
        self._answer: asyncio.Future[str | None] | None = None
        self._not_typing = asyncio.Event()
        self._question_waits = False
        self._sending: set[asyncio.Future[None]] = set()
        keys = KeyBindings()
        is_empty = Condition(lambda: bool(live.turns.waiting) and not (self._typed or self._answer))
        keys.add("up", filter=is_empty)(lambda _: self._take_back())
        self._prompt = PromptSession[str](
            self._footer,
            key_bindings=keys,
            completer=self,
            erase_when_done=True,
            enable_suspend=True,
            # The menu's room is kept free for as long as this holds.
            complete_while_typing=Condition(lambda: bool(_COMPLETABLE.search(self._typed))),
        )
        self._prompt.default_buffer.on_text_changed += lambda _: self.changed()

    async def run(self, send: Callable[[str, Extras], Awaitable[None]]) -> bool:
        """Reads lines until the user leaves or, outside a chat, the work ends. Returns whether they left."""
        self._terminal.end_line()
        self._terminal.keyboard = self
        with patch_stdout(raw=True):
            try:
                while self._stays or self._is_busy:
                    try:
                        # While output is printed, Ctrl-C comes as a signal. It counts as the key.
                        line = await self._prompt.prompt_async(pre_run=self.changed, handle_sigint=True)
                    except (KeyboardInterrupt, EOFError) as key:
                        if not (self._stays and isinstance(key, KeyboardInterrupt)):
                            return True
                        self._live.stop()
                    else:
                        self._take(line.strip(), send)
                return False
            finally:
                self._terminal.end_line()
                self._terminal.keyboard = None

    async def ask(self, show: Callable[[], None]) -> str | None:
        """Asks for a line. A message that is half typed is finished first, so that it answers nothing."""
        try:
            self._question_waits = True
            self.changed()
            await self._not_typing.wait()
            self._question_waits, self._answer = False, asyncio.get_running_loop().create_future()
            show()
            self.changed()
            return await self._answer
        finally:
            if self._answer and self._answer.cancelled():  # or half an answer would be sent as a message
                self._prompt.default_buffer.reset()
            self._question_waits, self._answer = False, None

    def changed(self) -> None:
        (self._not_typing.clear if self._typed else self._not_typing.set)()
        app = self._prompt.app
        app.invalidate()
        # A line that is half typed is waited for, or the shell would get the rest of it.
        if not (self._stays or self._is_busy or self._typed) and app.is_running and not app.is_done:
            app.exit(result="")

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        replaced, items = await complete(self._live, document.text_before_cursor)
        for item in items:
            yield Completion(item.text, -len(replaced), display_meta=item.detail)

    @property
    def _typed(self) -> str:
        return self._prompt.default_buffer.text

    @property
    def _is_busy(self) -> bool:
        return bool(self._sending) or not self._live.turns.is_settled

    def _take(self, line: str, send: Callable[[str, Extras], Awaitable[None]]) -> None:
        if self._answer and not self._answer.done():
            self._terminal.tell(f"> {line}")
            self._answer.set_result(line)
        elif line:
            if line.startswith("/"):  # a message is printed when the agent takes it up
                self._terminal.tell(f"> {line}", "bold")
            rewords, self._taken_back = self._taken_back, []
            self._sending.add(sending := asyncio.ensure_future(send(line, Extras(rewords=rewords))))
            sending.add_done_callback(self._sending.discard)
            sending.add_done_callback(lambda _: self.changed())

    async def _take_back(self) -> None:
        with suppress(BatonError):  # the agent has just taken it up
            queued = await self._live.turns.withdraw(self._live.turns.waiting[-1].id)
            self._taken_back = [queued.id]
            self._prompt.default_buffer.insert_text(queued.text)

    def _footer(self) -> StyleAndTextTuples:
        lines = [] if self._answer else self._terminal.status(self._live)
        if self._question_waits:
            lines.append("A question waits: send this line, or clear it with Ctrl-U")
        elif not (self._stays or self._is_busy):
            lines.append("The turn has ended: Enter sends this, and Ctrl-U drops it")
        reply = self._terminal.unfinished_line
        status = "".join(f"{strip_escapes(line).expandtabs(4)}\n" for line in lines)
        return [("", reply and f"{reply}\n"), ("dim", status), ("bold", "> ")]
