import pytest

from campaigns import campaign


@pytest.mark.parametrize("first", range(0, 120, 30))
@pytest.mark.one_case_in(4)
def test_random_faults_break_no_invariant(first):
    reports, latched = zip(*map(campaign.play, range(first, first + 30)), strict=True)
    assert not any(reports), next(filter(None, reports))
    assert any(latched)
