"""Run awkward draws through `auto` and one other solver each, with default settings, and audit the results.

The long run: python -m tests.awkward.trial 5000
"""

import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, field

import numpy as np

from svmopt import InputError, NoModelError, UnsupportedError, solve

from .audit import Audit
from .draws import draw

TOL = 1e-5
HANG_SECONDS = 10


@dataclass
class Trial:
    well_posed: bool
    statuses: dict = field(default_factory=dict)
    seconds: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)

    @property
    def solved(self):
        return self.statuses.get("auto") in ("optimal", "infeasible")


def run_trial(seed, other_solver=True):
    case = draw(seed)
    audit = Audit(case)
    trial, solutions = Trial(audit.is_well_posed()), []
    for solver in ["auto", case.solver][: 1 + other_solver]:
        start = time.process_time()
        try:
            solution = solve(case.problem(), solver, tol=TOL)
            trial.seconds[solver], trial.statuses[solver] = time.process_time() - start, str(solution.status)
            _check(case, audit, solution, solutions)
            solutions.append(solution)
        except UnsupportedError:
            trial.statuses[solver] = "unsupported"
        except InputError as error:
            trial.statuses[solver] = "refused"
            if "scale the data" not in str(error):
                trial.faults.append(f"{solver}: {error}")
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            trial.faults.append(f"{solver}: {error!r} in {place.name}")
    return trial


def _check(case, audit, solution, earlier):
    certificate = solution.certificate
    assert not np.isnan(astuple(certificate)[:8]).any() and np.isfinite(solution.beta).all(), "NaN"
    try:
        assert np.isfinite(solution.model.decision_function(case.X)).all(), "the model is not finite"
    except NoModelError:
        assert case.formulation in ("HardMarginSVC", "NuSVC", "OneClass")
    if solution.status == "optimal":
        audit.confirm_optimal(solution, TOL)
    if solution.status == "infeasible":
        audit.dual(solution.beta)
        assert solution.beta.any() and audit.cancels(solution.beta, 2e-7 if audit.is_linear else 2e-5), (
            "β does not prove infeasibility"
        )
    for other in earlier:
        assert {str(other.status), str(solution.status)} != {"optimal", "infeasible"}, (
            "optimal and infeasible"
        )
        pair = (certificate, other.certificate)
        highest_dual, lowest_primal = (
            max(c.dual - c.allowance for c in pair),
            min(c.primal + c.allowance for c in pair),
        )
        assert highest_dual <= lowest_primal, f"the intervals do not meet: {highest_dual} > {lowest_primal}"


def main(draws, first=0):
    seeds = range(first, first + draws)
    statuses, slowest, counts = Counter(), Counter(), Counter()
    for seed in range(40):  # Compile first, so that no run is charged for it.
        run_trial(seed)
    with ProcessPoolExecutor() as pool:
        for seed, trial in zip(seeds, pool.map(run_trial, seeds, chunksize=10), strict=True):
            statuses.update(trial.statuses.items())
            slowest |= Counter(trial.seconds)
            trial.faults += [
                f"{name} took {took:.0f} s" for name, took in trial.seconds.items() if took > HANG_SECONDS
            ]
            counts.update(faults=len(trial.faults), solved=trial.solved, well_posed=trial.well_posed)
            counts.update(well_posed_solved=trial.well_posed and trial.solved)
            if trial.faults or (trial.well_posed and not trial.solved):
                print(f"{seed}: {draw(seed)}: {'; '.join(trial.faults) or trial.statuses}", flush=True)
    for name in sorted(slowest):
        outcomes = ", ".join(
            f"{count} {status}" for (solver, status), count in statuses.most_common() if solver == name
        )
        print(f"{name:14} slowest {slowest[name]:4.1f} s: {outcomes}")
    print(
        f"auto solved {counts['solved']} of {draws} draws, "
        f"and {counts['well_posed_solved']} of the {counts['well_posed']} that are well posed; "
        f"{counts['faults']} faults"
    )
    return int(counts["faults"] > 0 or counts["well_posed_solved"] < 0.99 * counts["well_posed"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
