"""Run what a folder lacks of a plan, and store each result as it ends."""

from collections.abc import Callable
from contextlib import closing

from svmopt.experiment.planning.plan import Plan
from svmopt.experiment.results.records import Result
from svmopt.experiment.results.store import Store
from svmopt.experiment.running.cluster import run_on_cluster
from svmopt.experiment.running.local import run_locally


def pending(plan: Plan, store: Store, retry: bool = False) -> set[str]:
    """The keys of the runs that are missing or changed, and with `retry` those that ended in an error."""
    stored = ((key, store.load(key)) for key in plan.runs)
    return {key for key, result in stored if result is None or (retry and result.status == "error")}


def execute(
    plan: Plan,
    store: Store,
    keys: set[str],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    on_result: Callable[[str, Result], None] = lambda key, result: None,
    notify: Callable[[str], None] = print,
) -> None:
    """Run `keys` here, `jobs` at a time, or on a Dask cluster. The caller holds the store's lock."""
    store.write_manifest(plan.manifest)
    if not keys:
        return
    work = plan.jobs(keys)
    results = (
        run_on_cluster(work, scheduler, notify) if scheduler else run_locally(work, min(jobs, len(keys)))
    )
    with closing(results):
        for key, result in results:
            store.save(key, result)
            on_result(key, result)
