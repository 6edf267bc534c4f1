import re
from dataclasses import is_dataclass

import pytest

from baton_ls.codec import to_camel
from baton_ls.errors import BatonError
from baton_ls.settings import MODEL_VARIABLES, Settings, load_settings
from baton_ls.templates import render_prompt
from tests.support.needs import ROOT

CONFIG = (
    '[model]\nname = "big"\nbaseUrl = "https://one.invalid/v1"\napiKey = "first-key"\ncontextWindow = 9000\n'
)


@pytest.fixture
def config(baton_home):
    baton_home.mkdir()
    return baton_home / "config.toml"


def test_the_editor_wins_over_the_environment_which_wins_over_the_file(config, monkeypatch):
    config.write_text(CONFIG)
    monkeypatch.setenv("BATON_MODEL", "middle")
    monkeypatch.setenv("BATON_CONTEXT_WINDOW", "5000")
    model = load_settings({"model": {"name": "top"}}).model
    assert (model.name, model.context_window, model.api_key) == ("top", 5000, "first-key")


def test_a_key_does_not_follow_a_later_layer_to_another_host(config, monkeypatch):
    config.write_text(CONFIG + '[summaryModel]\nname = "small"\nbaseUrl = "https://two.invalid"\n')
    assert load_settings().summariser().api_key is None
    monkeypatch.setenv("BATON_BASE_URL", "https://two.invalid/v1")
    assert load_settings().model.api_key is None


def test_a_summariser_with_only_a_name_is_on_the_same_server_with_its_own_window(config):
    config.write_text(CONFIG + '[summaryModel]\nname = "small"\n')
    small = load_settings().summariser()
    assert (small.name, small.base_url, small.context_window) == ("small", "https://one.invalid/v1", None)
    assert small.api_key == "first-key"


def test_a_file_as_people_save_it_reads_like_a_clean_one(config):
    config.write_text(CONFIG)
    clean = load_settings()
    saved = CONFIG.replace("[model]", "\n[Model]").replace("baseUrl", "base_url").replace("\n", "\r\n")
    config.write_bytes(b"\xef\xbb\xbf" + saved.encode())
    assert load_settings() == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[compaction]\nthreshold = 3\n",
            r"compaction\.threshold in .*config\.toml: there is no such setting",
        ),
        ('[model]\napi = "other"\n', r"model\.api.*anthropic"),
        ('[model]\nbaseUrl = "a"\nbase_url = "b"\n', "given twice"),
        ("[models.my_own]\ncontext_window = 3\n", r"models\.my_own\.contextWindow.*1024"),
        ("[agents.mine]\ncommand = []\n", r"agents\.mine\.command.*at least 1"),
        ("model = 3\n", "Fix model in"),
        ("[model\n", "line 1"),
    ],
)
def test_a_mistake_is_named(text, cause, config):
    config.write_text(text)
    with pytest.raises(BatonError, match=cause):
        load_settings()


def test_a_prompt_can_be_overridden_and_a_broken_one_is_named(baton_home):
    (baton_home / "prompts").mkdir(parents=True)
    (baton_home / "prompts/context-pin.md").write_text("Mine: {{ text }}")
    (baton_home / "prompts/context-notice.md").write_text("{{ unknown }}")
    assert render_prompt("context-pin", text="{{ 1 }}") == "Mine: {{ 1 }}"
    with pytest.raises(BatonError, match=r"context-notice\.md.*unknown"):
        render_prompt("context-notice", text="x")


def test_the_settings_page_lists_exactly_the_settings_with_their_defaults():
    page = (ROOT / "docs/settings.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+\.\w+)` \| ([^|]*)\|", page, re.MULTILINE))
    defaults = {
        to_camel(f"{table}.{name}"): default
        for table, values in vars(Settings()).items()
        if is_dataclass(values) and table != "summary_model"
        for name, default in vars(values).items()
        if not name.startswith("_")
    }
    assert listed.keys() == defaults.keys()
    for name, default in defaults.items():
        if isinstance(default, int):
            assert listed[name].strip(" `") == str(default).lower()
    assert all(variable in page for variable in MODEL_VARIABLES)
