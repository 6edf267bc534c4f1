"""The store's history against a plain model of rewinding: a list that is cut, and put back."""

import random

import pytest

from baton_ls.recall.turns import conversation
from baton_ls.session.entries import AssistantMessage, Compaction, Header, Pin, Rewind, Text, UserMessage
from baton_ls.session.stored import Session


def message_ids(entries):
    return [each.id for each in entries if isinstance(each, UserMessage | AssistantMessage)]


@pytest.mark.parametrize("seed", range(5))
def test_the_history_context_and_recall_leave_out_what_was_rewound(seed, workspace):
    chance, history, pins, before_rewind = random.Random(seed), [], [], None
    with Session.create(Header(id="", workspace="/shop")) as session:
        for _ in range(60):
            step = chance.choice(["turn", "turn", "turn", "pin", "compact", "rewind", "undo"])
            prompts = [each for each in history if isinstance(each, UserMessage)]
            if step == "turn":
                session.write(*(turn := [UserMessage(text="word"), AssistantMessage(parts=[Text("word")])]))
                history = history + turn
            elif step == "pin":
                session.write(pin := Pin(text="rule"))
                pins.append(pin)
            elif step == "compact" and prompts:
                session.write(
                    done := Compaction(document="x", first_kept_id=prompts[-1].id, method="extract")
                )
                history = [*history, done]
            elif step == "rewind" and prompts:
                session.write(rewind := Rewind(first_id=chance.choice(prompts).id))
                before_rewind = rewind.id, history
                history = [each for each in history if each.id < rewind.first_id]
            elif step == "undo" and before_rewind:
                session.write(Rewind(first_id=before_rewind[0], undoes=before_rewind[0]))
                history, before_rewind = before_rewind[1], None

            kept = next((e.first_kept_id for e in reversed(history) if isinstance(e, Compaction)), 0)
            assert message_ids(session.entries()) == message_ids(history)
            assert message_ids(session.context.entries) == [at for at in message_ids(history) if at >= kept]
            said = conversation(workspace, session.id)
            assert [each.entry for each in said if each.text == "word"] == message_ids(history)
            assert session.context.pins == pins
        assert [each.id for each in session.store.entries(rewound=True)] == [
            *range(1, session.context.last_id + 1)
        ]
