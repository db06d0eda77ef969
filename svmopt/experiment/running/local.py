"""Run jobs on this machine, several at once if asked."""

from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from svmopt.experiment.results.records import Result
from svmopt.experiment.running.job import Job
from svmopt.experiment.running.supervisor import Supervisor


def run_locally(jobs: Iterator[Job], workers: int) -> Generator[tuple[str, Result], None, None]:
    """Yield each job's key and result as it ends.

    The next job is taken, and its data prepared, only when a worker is free, so that this process
    does not compete with a timed run for its core.
    """
    supervisors = [Supervisor() for _ in range(workers)]
    idle = supervisors.copy()
    running: dict[Future[Result], tuple[str, Supervisor]] = {}
    with ThreadPoolExecutor(workers) as threads:
        try:
            while True:
                while idle and (job := next(jobs, None)):
                    supervisor = idle.pop()
                    running[threads.submit(supervisor.run, job, workers)] = job.key, supervisor
                if not running:
                    return
                # On Windows, Ctrl-C does not end a wait that has no timeout.
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    key, supervisor = running.pop(future)
                    idle.append(supervisor)
                    yield key, future.result()
        finally:
            for supervisor in supervisors:
                supervisor.close()
