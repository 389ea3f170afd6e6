import numpy as np
import pytest

from skhtc.metrics import hierarchical_f1_score, hierarchical_report, score_interval

ANSWERS = np.array(["Home > Lamps", "Home > Rugs", "Toys > Kites"])


def sample(n_rows, seed=0, shares=(0.6, 0.25, 0.15)):
    """The truth is always the first, so hF1 is the mean of 1, a half and 0."""
    picks = np.random.default_rng(seed).choice(3, n_rows, p=shares)
    return ANSWERS[[0] * n_rows], ANSWERS[picks], 1 - picks / 2


@pytest.mark.parametrize("n_rows", [400, 5000])
def test_the_interval_is_that_of_a_mean_where_f1_is_one(n_rows):
    true, predicted, values = sample(n_rows)
    found, margin = score_interval(true, predicted), 1.96 * values.std() / n_rows**0.5
    assert found.score == pytest.approx(hierarchical_f1_score(true, predicted))
    assert found[1:] == pytest.approx(
        values.mean() + np.array([-margin, margin]), abs=0.15 * margin
    )


def test_a_difference_is_paired():
    true, predicted, _ = sample(400)
    worse = np.where(np.arange(400) < 12, ANSWERS[2], predicted)
    gain = score_interval(true, predicted, baseline=worse)
    scores = [score_interval(true, y) for y in (predicted, worse)]
    assert gain.score == pytest.approx(scores[0].score - scores[1].score)
    assert gain.low > 0 and scores[1].high > scores[0].score


def test_copies_within_a_group_do_not_narrow_the_interval():
    true, predicted, _ = sample(100)
    copies = np.repeat(true, 9), np.repeat(predicted, 9)
    grouped = score_interval(*copies, groups=np.repeat(range(100), 9))
    assert grouped == pytest.approx(score_interval(true, predicted))
    assert score_interval(*copies).low > grouped.low + 0.02


def test_a_perfect_sample_is_no_certainty():
    assert score_interval(ANSWERS[[0] * 50], ANSWERS[[0] * 50]) == (
        1,
        pytest.approx(0.929, 1e-3),
        1,
    )
    with pytest.raises(ValueError, match="two"):
        score_interval(ANSWERS[:1], ANSWERS[:1])


def test_the_report_has_the_same_interval():
    true, predicted, _ = sample(300)
    report, found = hierarchical_report(true, predicted), score_interval(true, predicted)
    assert f"{found.low:.3f} to {found.high:.3f}" in report.splitlines()[1]
    assert report.to_frame()["f1"].between(report.intervals["low"], report.intervals["high"]).all()
