import numpy as np
import pytest

from svmopt import solve

from .audit import Audit
from .draws import draw
from .trial import TOL, run_trial


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_every_solver_is_truthful_on_awkward_data(first):
    assert {
        seed: trial.faults for seed in range(first, first + 20) if (trial := run_trial(seed)).faults
    } == {}


def test_auto_solves_nearly_all_well_posed_draws():
    trials = [run_trial(seed, other_solver=False) for seed in range(400)]
    assert {seed: trial.faults for seed, trial in enumerate(trials) if trial.faults} == {}
    assert np.mean([trial.solved for trial in trials if trial.well_posed]) >= 0.99


def test_the_audit_rejects_an_unfinished_solution():
    rejected = 0
    for case in map(draw, range(60)):
        rough = solve(case.problem(), "smo", max_iter=2)
        if (
            case.formulation in ("CSVC", "EpsilonSVR", "NuSVR", "SVDD")
            and rough.certificate.relative_gap > 1e-3
        ):
            with pytest.raises(AssertionError, match="the true gap"):
                Audit(case).confirm_optimal(rough, TOL)
            rejected += 1
    assert rejected > 10
