"""Time one job fairly, inside a worker process: warm up, repeat, keep the median run, score its model."""

import gc
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from svmopt.experiment.results.records import Point, Result
from svmopt.experiment.running.fitting import Fit, fit
from svmopt.experiment.running.job import PATIENCE, Allow, Job, Message, Phase
from svmopt.experiment.running.scoring import assess
from svmopt_solvers.runtime.errors import UnsupportedError
from svmopt_solvers.runtime.jit import event

WARM_UP_ROWS = 60
WARM_UP_SECONDS = 0.25
_RENEW_SECONDS = 0.25
_NEGLIGIBLE = 0.02
_CUT_SHORT = ("time_limit", "error")


def grace(time_limit: float) -> float:
    """How long past its time limit a run may take to stop by itself and be certified."""
    return 2.0 + 0.25 * time_limit


class Watch(event.Listener):
    """Keeps the supervisor's deadline in step with the solver's clock, and notices Numba's compiler."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._phase: Phase = "set-up"
        self._limit = self._left = PATIENCE
        self._renewed = self._compiling_since = 0.0
        self._depth = 0
        self.compile_seconds = 0.0

    def begin(self, phase: Phase, time_limit: float = PATIENCE) -> None:
        self._phase, self._limit, self._left = phase, time_limit, time_limit
        self.compile_seconds = 0.0
        self._renew(fresh=phase == "solving")

    def progress(self, seconds: float, point: Point | None) -> None:
        self._left = max(self._limit - seconds, 0.0)
        if point:
            self._send(point)
        if time.monotonic() > self._renewed + _RENEW_SECONDS:
            self._renew()

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._compiling_since = time.monotonic()
            self._send(Allow(self._phase, PATIENCE))

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.compile_seconds += time.monotonic() - self._compiling_since
            self._renew()

    def _renew(self, fresh: bool = False) -> None:
        self._renewed = time.monotonic()
        self._send(Allow(self._phase, self._left + grace(self._limit), fresh))


class Bench:
    """Runs a process's jobs, and remembers which kinds of job it is warm for."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._watch = Watch(send)
        self._warm: set[object] = set()
        event.register("numba:compiler_lock", self._watch)

    def run(self, job: Job, threads: int, warm_up: bool) -> Result:
        try:
            self._watch.begin("set-up")
            if job.contender.plugin:
                job.contender.plugin.load()
            if warm_up:
                self._warm_up(job, threads)
            fits = [self._timed(job, threads)]
            while len(fits) < job.repeats and fits[-1].result.status not in _CUT_SHORT:
                fits.append(self._timed(job, threads))
            fits.sort(key=lambda fitted: fitted.result.times)
            middle = fits[(len(fits) - 1) // 2]
            fields: dict[str, Any] = {"times": [fitted.result.times[0] for fitted in fits]}
            if middle.model is not None:
                self._watch.begin("scoring")
                fields |= assess(middle.model, job.split)
            return middle.result.model_copy(update=fields)
        except UnsupportedError as error:
            return Result(status="unsupported", message=str(error))
        # A solver may also call sys.exit(), and that too must cost only its own row.
        except BaseException as error:
            return _failure(error)

    def _warm_up(self, job: Job, threads: int) -> None:
        """Solve a miniature of the problem, so that imports and first calls are not timed."""
        contender, formulation = job.contender, job.formulation
        kind = (contender.identity, formulation.problem, formulation.kernel, type(job.split.X))
        if kind in self._warm:
            return
        self._warm.add(kind)
        budget = contender.budget.model_copy(update={"time_limit": WARM_UP_SECONDS})
        small = replace(job, split=job.split.miniature(WARM_UP_ROWS))
        # Our own code may be slow to import, but it does not hang.
        self._watch.begin("warm-up", min(contender.budget.time_limit, 60) if contender.source else PATIENCE)
        with suppress(Exception):
            fit(replace(small, contender=replace(contender, budget=budget)), threads, lambda *_: None)
        # A full collection walks every imported module, which can take longer than a small run.
        gc.collect()
        gc.freeze()

    def _timed(self, job: Job, threads: int) -> Fit:
        """One run. One that spent time compiling, as a large problem can after a small warm-up, is void."""
        for _ in range(3):
            self._watch.begin("solving", job.contender.budget.time_limit)
            fitted = fit(job, threads, self._watch.progress)
            if self._watch.compile_seconds <= _NEGLIGIBLE * fitted.result.times[0]:
                break
        return fitted


def _failure(error: BaseException) -> Result:
    frames = traceback.extract_tb(error.__traceback__)
    for frame in frames:
        # A report is passed around, and should not tell where its author keeps her files.
        frame.filename, _ = Path(frame.filename).name, frame.line
    cause = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    message = f"{cause}: {error}".rstrip(": ")[:500]
    return Result(status="error", message=message, detail="".join(frames.format()[-8:]) + message)
