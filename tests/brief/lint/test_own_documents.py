from baton_ls.brief.compose import compose
from baton_ls.brief.facts import Facts
from baton_ls.brief.lint import lint
from baton_ls.brief.model import Brief
from tests.eval.logs import regular_cuts
from tests.support.needs import corpus


def test_no_document_of_a_real_session_has_a_finding():
    corpus()
    cuts = list(regular_cuts())
    assert cuts
    for cut in cuts:
        log = cut.read()
        facts = Facts(log.header)
        facts.update(log)
        for layout, budget in [("handoff", 4000), ("summary", 800)]:
            assert lint(compose(facts, Brief(), layout=layout, budget=budget).text, None) == [], cut.name
