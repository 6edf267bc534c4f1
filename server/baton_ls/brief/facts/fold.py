"""One pass over the log."""

from baton_ls.brief.facts.actions import action_of
from baton_ls.session.entries import AssistantMessage, Entry, Header, UserMessage
from baton_ls.session.log import Log


class Facts:
    def __init__(self, header: Header) -> None:
        self.header = header
        self.last_id = 0
        self.requests: dict[int, str] = {}
        self.files: dict[str, int] = {}

    def update(self, log: Log) -> None:
        for entry in log.entries(after=self.last_id):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.last_id = entry.id
        if isinstance(entry, UserMessage):
            self.requests[entry.id] = entry.text
        elif isinstance(entry, AssistantMessage):
            for change in (change for call in entry.calls for change in action_of(call).changes):
                self.files[change.path.removeprefix(self.header.workspace + "/")] = entry.id

    def changed_files(self) -> list[str]:
        return list(self.files)
