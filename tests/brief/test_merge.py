import pytest

from baton_ls.brief.history import History
from baton_ls.brief.merge import merge
from baton_ls.brief.model import Brief, Item
from baton_ls.brief.update import read_update
from baton_ls.session.entries import Header, UserMessage
from baton_ls.session.log import Transcript

FIRST = """\
## Goal
- Make the importer reliable
## Constraints & Preferences
- Never push to the main branch (e5)
### Done
- Read the importer's logs
### In Progress
- Add retries to the HTTP client
### Blocked
- No access to staging
## Key Decisions
- **Use batches**: single rows are slow
## Next Steps
1. Profile the date parser
"""
FAILURE = Item(id="f1", section="blocked", text="`pytest` failed", author="fact", keys=("failure:7",))
_ENTRIES = [UserMessage(id=entry_id, text="Words") for entry_id in (3, 5, 11)]
HISTORY = History(Transcript(Header(id="", workspace=""), _ENTRIES))


def merged(*replies, brief=None):
    brief = brief or Brief()
    for reply in replies:
        shown = [FAILURE, *brief.items]
        brief = merge(brief, read_update(reply), shown, HISTORY)
    return brief


def texts(brief, section):
    return [item.text for item in brief.items if item.section == section]


def id_of(words):
    return next(item.id for item in merged(FIRST).items if words in item.text)


def test_what_an_update_leaves_out_stays_under_the_same_ids():
    before, after = merged(FIRST), merged(FIRST, "## Critical Context\n- Rows are 2 KB")
    assert after.items[:-1] == before.items and after.items[-1].id == f"m{before.next_number}"


def test_everything_sent_again_even_reworded_makes_no_duplicates():
    reworded = FIRST.replace("Add retries", "Adding retries").replace("Make the", "Make this CSV").upper()
    assert len(merged(FIRST, FIRST, reworded).items) == len(merged(FIRST).items)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Fix `test_alpha` in the parser suite", "Fix `test_beta` in the parser suite"),
        (
            "Apply migration 12 to the orders table on staging",
            "Apply migration 13 to the orders table on staging",
        ),
        ("The cache is shared between workers", "The cache is not shared between workers"),
        ("Store orders in Postgres behind the gateway", "Store orders in SQLite behind the gateway"),
        ("修复解析器的错误", "编写用户手册"),
    ],
)
def test_items_that_differ_in_what_matters_are_both_kept(one, other):
    assert texts(merged(f"### Pending\n- {one}", f"### Pending\n- {other}"), "pending") == [one, other]


@pytest.mark.parametrize(
    "line",
    [
        "Added retries to the HTTP client, three each",
        f"[{id_of('retries')}]",
        f"[{id_of('retries')}] all green now",
    ],
)
def test_finished_work_moves_to_done_by_its_id_or_its_words(line):
    brief = merged(FIRST, f"### Done\n- [x] {line}")
    assert not texts(brief, "in_progress") and "retries to the HTTP client" in texts(brief, "done")[-1]


def test_done_wins_where_one_reply_says_both():
    brief = merged(
        "### Done\n- Ported the lexer\n### In Progress\n- Port the lexer\n## Next Steps\n1. Port the lexer"
    )
    assert [item.section for item in brief.items] == ["done"]


def test_an_invented_or_reused_id_makes_a_new_item_and_overwrites_nothing():
    brief = merged(
        FIRST, f"### In Progress\n- [m99] Write the manual\n- [{id_of('retries')}] Rename the flags"
    )
    assert texts(brief, "in_progress") == [
        "Add retries to the HTTP client",
        "Write the manual",
        "Rename the flags",
    ]


def test_new_steps_come_first_and_a_forgotten_one_waits_behind_them():
    brief = merged(FIRST, "## Next Steps\n1. Tag the release")
    assert (texts(brief, "next"), texts(brief, "pending")) == (
        ["Tag the release"],
        ["Profile the date parser"],
    )


def test_a_forgotten_step_that_is_in_progress_is_not_pending_too():
    step = "## Next Steps\n1. Add retries to the HTTP client"
    assert texts(merged(FIRST, step, "## Next Steps\n1. Tag it"), "pending") == ["Profile the date parser"]


def test_a_full_rewrite_ends_the_steps_and_blockers_that_it_leaves_out():
    rewrite = FIRST.replace("Profile the date parser", "Tag the release").replace(
        "- No access to staging", ""
    )
    brief = merged(FIRST, rewrite)
    assert texts(brief, "next") == ["Tag the release"] and not texts(brief, "pending") + texts(
        brief, "blocked"
    )


@pytest.mark.parametrize(
    "reply",
    [
        "## Closed\n- [{}] no longer needed",
        "## Closed\n- [{}] e3",
        "## Closed\n- [{}] e5",
        "## Closed\n- [{}] e40",
        "### Done\n- [x] [{}] Never push to the main branch",
        "## Constraints & Preferences\n- [{}] Push to the main branch",
    ],
)
def test_a_model_alone_cannot_end_or_rewrite_a_constraint(reply):
    assert "Never push to the main branch (e5)" in texts(
        merged(FIRST, reply.format(id_of("push"))), "constraints"
    )


def test_the_users_own_item_can_be_finished_but_not_reworded_or_closed():
    own = Brief(
        items=(Item(id="m1", section="next", text="Cap retries at five", author="user"),), next_number=2
    )
    assert merged("## Closed\n- [m1] stale", "## Next Steps\n1. [m1] Cap retries at ten", brief=own) == own
    assert texts(merged("### Done\n- [m1] Capped retries at 9", brief=own), "done") == ["Cap retries at five"]


def test_steps_keep_their_order_when_one_was_also_listed_as_pending():
    reply = "### Pending\n- Tag the release\n## Next Steps\n1. Fix the build\n2. Tag the release"
    assert texts(merged(reply), "next") == ["Fix the build", "Tag the release"]


def test_a_correction_by_id_replaces_a_finding_unless_the_reply_invents_ids():
    old, new = (
        "The cache never expires: `load_ttl` returns 0",
        "Entries leave the cache hourly, see `sweep_all`",
    )
    first, second = f"## Critical Context\n- {old}", f"## Critical Context\n- [m1] {new}"
    assert texts(merged(first, second), "context") == [new]
    assert texts(merged(first, f"{second}\n### Done\n- [m2] Read it"), "context") == [old, new]


def test_work_is_finished_by_its_id_in_another_file_than_was_expected():
    first, done = "Find the wrong totals in shop/invoice.py", "Mended the rounding of totals in shop/money.py"
    assert [item.section for item in merged(f"### Pending\n- {first}", f"### Done\n- [m1] {done}").items] == [
        "done"
    ]


def test_a_full_rewrite_ends_what_it_words_anew_and_keeps_other_open_work():
    first = f"{FIRST}### Pending\n- Write the manual\n## Critical Context\n- Servers ban batch uploads"
    rewrite = FIRST.partition("### In Progress")[0] + (
        "- The client now retries three times, with backoff\n"
        "## Key Decisions\n- **Use batches**: single rows are slow\n"
        "## Critical Context\n- Batch uploads work since the server was upgraded"
    )
    brief = merged(first, rewrite)
    assert not texts(brief, "in_progress") + texts(brief, "next") + texts(brief, "blocked")
    assert texts(brief, "context") == ["Batch uploads work since the server was upgraded"]
    assert texts(brief, "pending") == ["Write the manual"]


def test_finished_work_that_is_repeated_with_more_detail_gains_it():
    longer = "Read the importer's logs twice"
    assert texts(merged(FIRST, f"### Done\n- {longer}"), "done") == [longer]


def test_an_id_put_on_the_words_of_another_item_makes_no_duplicate():
    first = "### Pending\n- Review the cart module\n- Review the cart module tests and docs today"
    brief = merged(first, "### Pending\n- [m2] Review the `cart` module.")
    assert len(merged(first).items) == 2 and len(brief.items) == 1


def test_any_item_that_the_model_is_shown_can_be_closed():
    closing = (f"- [{each}] out of date" for each in [*map(id_of, ("staging", "logs", "reliable")), "f1"])
    brief = merged(FIRST, "\n".join(["## Closed", *closing]))
    assert not texts(brief, "blocked") + texts(brief, "done") + texts(brief, "goal")
    assert brief.dismissed == FAILURE.keys


@pytest.mark.parametrize("reason", ["e11", "4 spaces everywhere pls (e11)", "用户在e11收回了"])
def test_any_later_entry_of_the_users_closes_a_rule_whatever_its_words(reason):
    assert not texts(merged(FIRST, f"## Closed\n- [{id_of('push')}] {reason}"), "constraints")


def test_a_rule_is_corrected_by_one_that_cites_the_user():
    reply = f"## Constraints & Preferences\n- [{id_of('push')}] Ask before any push (e5)"
    assert texts(merged(FIRST, reply), "constraints") == ["Ask before any push (e5)"]


def test_a_copied_fact_or_conversation_is_not_stored():
    assert merged(f"### Blocked\n- [f1] {FAILURE.text}\n### Conversation\n- User (e3): “Hello”") == Brief()


def test_what_the_user_deleted_is_not_written_again():
    brief = Brief(deleted=("Profile the date parser",))
    assert not texts(merged(FIRST, brief=brief), "next")
