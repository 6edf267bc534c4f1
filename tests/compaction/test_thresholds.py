import pytest

from baton_ls.compaction.thresholds import thresholds
from baton_ls.settings import CompactionSettings


@pytest.mark.parametrize(
    ("window", "free", "kept"),
    [
        (1_000_000, 150_000, 20_000),
        (200_000, 30_000, 20_000),
        (100_000, 16_384, 20_000),
        (32_000, 8000, 8000),
    ],
)
def test_defaults_keep_room_free_and_take_at_most_a_quarter_of_a_small_window(window, free, kept):
    marks = thresholds(window, CompactionSettings())
    assert (window - marks.trigger, marks.keep_recent) == (free, kept)
    assert marks.prepare < marks.trigger <= marks.fit < window


@pytest.mark.parametrize(
    ("settings", "trigger"),
    [
        ({"threshold_percent": 50}, 100_000),
        ({"threshold_tokens": 9000, "threshold_percent": 50}, 9000),
        ({"reserve_tokens": 50_000}, 150_000),
        ({"threshold_percent": 100}, 195_904),
        ({"threshold_tokens": 10**9}, 195_904),
    ],
)
def test_the_trigger_can_be_set_but_always_leaves_room_for_a_reply(settings, trigger):
    marks = thresholds(200_000, CompactionSettings(**settings))
    assert marks.trigger == trigger
    assert marks.keep_recent <= trigger // 3


@pytest.mark.parametrize(("wanted", "kept"), [(0, 0), (50_000, 50_000), (10**6, 85_000)])
def test_how_much_is_kept_can_be_set_up_to_half_of_the_trigger(wanted, kept):
    assert thresholds(200_000, CompactionSettings(keep_recent_tokens=wanted)).keep_recent == kept
