import pytest

from baton_ls.brief.compose import compose
from baton_ls.brief.facts import Facts
from baton_ls.brief.lint import lint
from baton_ls.brief.model import Brief
from tests.eval.cuts import regular_cuts, sessions
from tests.support.needs import corpus


@pytest.mark.parametrize(("layout", "budget"), [("handoff", 4000), ("summary", 800)])
def test_no_document_written_midway_through_a_real_session_has_an_error(layout, budget):
    cuts = [cut for each in sessions(corpus()).items() for cut in regular_cuts(*each)[:3]]
    assert cuts
    for cut in cuts:
        facts = Facts(cut.transcript.header)
        facts.update(cut.before)
        findings = lint(compose(facts, Brief(), layout=layout, budget=budget).text, None)
        assert [each for each in findings if each.severity == "error"] == [], (cut.session, cut.at)
