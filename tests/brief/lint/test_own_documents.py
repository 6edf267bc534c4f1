from baton_ls.brief.compose import Reader, compose
from baton_ls.brief.history import History
from baton_ls.brief.lint import lint
from tests.eval.logs import regular_cuts
from tests.support.needs import corpus


def test_no_document_of_a_real_session_has_a_finding():
    corpus()
    cuts = list(regular_cuts())
    assert cuts
    for cut in cuts:
        history = History(cut.read())
        for layout, budget in [("handoff", 4000), ("summary", 800)]:
            assert lint(compose(history, Reader(layout=layout, budget=budget)).text, None) == [], cut.name
