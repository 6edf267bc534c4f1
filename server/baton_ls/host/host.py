"""What one process holds for one project: its settings, its models and its open sessions."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baton_ls.home import config_path
from baton_ls.host.events import Front
from baton_ls.providers.base import Model
from baton_ls.settings import ModelSettings, Settings, load_settings

if TYPE_CHECKING:
    from baton_ls.host.live import LiveSession


class Host:
    def __init__(self, workspace: Path, front: Front, overrides: object = None) -> None:
        self.workspace = workspace
        self.front = front
        self.sessions: dict[str, LiveSession] = {}
        self.opening = asyncio.Lock()  # two requests for one session must not race for its file
        self.work: set[asyncio.Task[Any]] = set()  # all that can be stopped, with a session or without
        self._overrides = overrides
        self._settings: Settings | None = None
        self._config_time = 0
        self._models: list[Model] = []

    @property
    def settings(self) -> Settings:
        """As last loaded, so that a typo saved in mid-turn does not end the turn."""
        return self._settings or self.refresh_settings()

    def refresh_settings(self) -> Settings:
        """Take up a config.toml that was saved since."""
        config_time = config_path().stat().st_mtime_ns if config_path().exists() else 0
        if not self._settings or config_time != self._config_time:
            self._settings, self._config_time = load_settings(self._overrides), config_time
        return self._settings

    def override_settings(self, overrides: object) -> None:
        self._overrides, self._config_time = overrides, -1

    def chat_model(self, choice: str = "") -> Model | None:
        return self._connect(self.settings.chat_model(choice))

    def summariser(self) -> Model | None:
        return self._connect(self.settings.summariser())

    def _connect(self, wanted: ModelSettings | None) -> Model | None:
        """One for each setting, since a model remembers what its server has said about its limits."""
        if not wanted or not wanted.is_set:
            return None
        model = next((model for model in self._models if model.settings == wanted), None)
        if not model:
            from baton_ls.providers.connect import connect

            self._models.append(model := connect(wanted))
        return model

    def stop(self, *, sessions_too: bool = True) -> None:
        spared = [] if sessions_too else [live.work for live in self.sessions.values()]
        for task in self.work.difference(*spared):
            task.cancel()

    async def aclose(self) -> None:
        async with self.opening:  # a session that is being opened or closed is not among them
            for live in list(self.sessions.values()):
                await live.aclose()
        self.stop()
        await asyncio.gather(*self.work, *(model.aclose() for model in self._models), return_exceptions=True)
