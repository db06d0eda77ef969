"""Sections on what can be believed: claims against certificates, agreement of models, and the set-up."""

from collections import Counter

import numpy as np

from svmopt.experiment.results.crosscheck import CLAIM_RULE, false_claim
from svmopt.experiment.results.reading import CaseResults, Results, Row
from svmopt.report.document import NOTHING, Cell, ResultTable, Section, count, number, small


def agreement(row: Row, case: CaseResults) -> tuple[float | None, float | None]:
    """A model against the case's best: the largest difference of decision values, relative to the
    largest value, and the share of equal predictions."""
    own, best = row.result, case.best.result if case.best else None
    if best is None or row is case.best or row.entry.kind != "solver" or len(own.probe) != len(best.probe):
        return None, None
    difference = np.abs(np.subtract(own.probe, best.probe)).max() / (np.abs(best.probe).max() or 1.0)
    same = np.equal(own.predictions, best.predictions).mean().item() if best.predictions else None
    return float(difference), same


def trust_section(results: Results) -> Section:
    if not results.solvers:
        return Section("trust", "Claims and agreement")
    text = (
        "One certificate judges every run, from the data and the returned point alone. A solver's own claim "
        f"of success is recorded and never trusted. {CLAIM_RULE}"
    )
    return Section("trust", "Claims and agreement", [text], [_claims(results), _agreement(results)])


def _claims(results: Results) -> ResultTable:
    statuses = list(dict.fromkeys(row.result.status for row in results.solver_rows))
    rows = []
    for solver in results.solvers:
        runs = [row for row in results.solver_rows if row.solver == solver]
        claims = [row for row in runs if row.result.claimed]
        false = sum(false_claim(row) is not None for row in claims)
        certified = Counter(row.result.status for row in runs)
        rows.append(
            [
                Cell(solver),
                number(len(runs), "d"),
                number(len(claims), "d"),
                number(sum(not row.succeeded for row in claims), "d"),
                number(false, "d", tone="bad" if false else ""),
                *(number(certified[status], "d") for status in statuses),
            ]
        )
    columns = ["solver", "runs", "claimed success", "claimed, not certified", "false claims", *statuses]
    return ResultTable(
        "claims", "What the solvers claimed, and the statuses that were certified.", columns, rows
    )


def _agreement(results: Results) -> ResultTable:
    differences: dict[str, list[float]] = {solver: [] for solver in results.solvers}
    shares: dict[str, list[float]] = {solver: [] for solver in results.solvers}
    for case in results.cases:
        for row in case.solver_rows:
            difference, same = agreement(row, case) if row.succeeded else (None, None)
            differences[row.solver] += [] if difference is None else [difference]
            shares[row.solver] += [] if same is None else [same]
    rows = [
        [
            Cell(solver),
            number(len(found), "d"),
            small(float(np.median(found)) if found else None),
            small(max(found, default=None)),
            number(min(shares[solver], default=None), ".1%"),
        ]
        for solver, found in differences.items()
    ]
    caption = (
        "Each model that reached its goal, against the one of lowest objective in its case, which is not "
        "counted itself. On up to 200 rows: the largest difference of decision values, relative to the "
        "largest value."
    )
    columns = ["solver", "models", "median case", "worst case", "equal predictions, worst case"]
    return ResultTable("agreement", caption, columns, rows).without_empty_columns()


def setup_section(results: Results) -> Section:
    manifest = results.manifest
    ran = [row.result for row in results.rows if row.result.machine]
    threads = " or ".join(map(str, sorted({result.threads for result in ran}))) or NOTHING
    unit = "thread" if threads == "1" else "threads"
    repeats = f"the median of {manifest.repeats} runs" if manifest.repeats > 1 else "of one run"
    text = [
        f"Each time is {repeats} in a worker process, after a warm-up, on {threads} {unit}. It includes the "
        "final certificate. Certificates taken only for a trace stop the clock, so a time to a looser gap "
        "than the run's own includes none."
    ]
    machines = Counter(result.machine.model_dump_json() for result in ran if result.machine)
    for machine in {m.model_dump_json(): m for result in ran if (m := result.machine)}.values():
        software = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
        text.append(
            f"{count(machines[machine.model_dump_json()], 'run')} on {machine.processor}, "
            f"{count(machine.cores, 'core')}, {machine.memory_gb:g} GB, {machine.system}, with {software}."
        )
    text += [f"The source of {name} has the hash {digest}." for name, digest in manifest.plugins.items()]
    text += dict.fromkeys(
        f"{case.settings['data']}: {note}" for case in manifest.cases for note in case.notes
    )
    rows = [
        [
            Cell(case.settings["data"]),
            number(case.rows, ",d"),
            number(case.features, ",d"),
            Cell(case.settings.get("scale", "none")),
            number(case.settings["seed"], "d"),
            number(case.settings.get("fold"), "d"),
            number(case.settings.get("split"), "d"),
            Cell(case.data_hash),
        ]
        for case in {case.data_hash: case for case in manifest.cases}.values()
    ]
    columns = [
        "data",
        "training rows",
        "features",
        "scale",
        "seed",
        "fold",
        "split",
        "SHA-256, first 16 digits",
    ]
    table = ResultTable("data", "The rows that the solvers were given.", columns, rows)
    return Section("setup", "How it was run", text, [table.without_empty_columns()])
