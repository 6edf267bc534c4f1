import pytest

from tests.editors import story as s
from tests.editors.neovim import Neovim


@pytest.fixture
def story(workspace, baton_home):
    with s.Story(workspace, baton_home) as story:
        story.configure()
        yield story


@pytest.fixture
def vim(story):
    with Neovim(story.project, program=s.BATON) as vim:
        yield vim
