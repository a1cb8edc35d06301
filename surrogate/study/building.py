"""`build`: from a simulator and its inputs to a fitted surrogate."""

import signal
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any, Literal

from surrogate.errors import BuildError, TooFewRunsError, whole_number
from surrogate.execution.choose import open_executor
from surrogate.execution.duration import seconds
from surrogate.inputs import Inputs
from surrogate.result.result import Result
from surrogate.runs import Status
from surrogate.simulators.catalogue import as_simulator, inputs_and_budget
from surrogate.study.interrupts import Interrupts
from surrogate.study.loop import Loop
from surrogate.study.opening import (
    StoreSetting,
    checked_settings,
    open_store,
    runs_folder,
    store_path,
)
from surrogate.study.planner import Planner
from surrogate.study.progress import Progress
from surrogate.study.replicates import points_affordable
from surrogate.study.resuming import resumed


def build(
    simulator: Any,
    inputs: Mapping[str, Any] | Inputs | None = None,
    *,
    budget: int | None = None,
    tolerance: float | None = None,
    goal: Any = None,
    store: StoreSetting = None,
    correlation: Mapping[tuple[str, str], float] | None = None,
    model: Any = "auto",
    design: Any = "auto",
    replicates: int | Literal["auto"] = "auto",
    executor: Any = None,
    workers: int | None = None,
    batch: int | None = None,
    timeout: float | str | None = None,
    seed: int | None = None,
    start_from: Any = None,
    failure_values: Any = "auto",
    retry_failed: bool = False,
    same_simulator: bool = False,
    dashboard: bool = False,
    progress: bool = True,
) -> Result:
    """Choose runs of `simulator`, make them, keep them, and fit a surrogate.

    Args:
        simulator: A function of the inputs by name, a `Command`, or a built-in model's name.
        inputs: For each name, a range (low, high) or a distribution.
        budget: The most runs to make, replicates and failures included.
        tolerance: Stop sooner, once the error over the output's standard deviation is below this.
            With a goal, it applies to the answer.
        goal: What the runs are for, such as `Probability("stress > 300")`. By default a surrogate
            that is accurate everywhere.
        store: Where to keep the runs. The same call again resumes, and a larger budget extends.
            By default a new store under surrogate-runs/; False keeps nothing.
        correlation: For pairs of inputs, the correlation of a Gaussian copula.
        model: "auto", a model such as `Polynomial(degree=8)`, or its name.
        design: "auto", a design such as `Pivotal()`, or its name.
        replicates: The runs of each point. "auto" finds out whether the simulator is noisy.
        executor: A Dask client or address, a `Slurm`, or "inline". By default a local cluster, or
            inside a Slurm job the whole allocation.
        workers: The processes of a local cluster. By default one for each core.
        batch: The runs chosen at a time. By default enough to fill the workers.
        timeout: The seconds that one run may take, or a length such as "10m".
        seed: Fixes the design's choices and the seeds that runs receive.
        start_from: A table of runs made elsewhere. They cost no budget.
        failure_values: Numbers that stand for a failed run, such as [-999], or "none". By default
            they are recognised.
        retry_failed: Make the store's failed runs again.
        same_simulator: Resume although the simulator's code has changed, as its answers have not.
        dashboard: Serve Dask's dashboard.
        progress: Show progress on standard error.
    """
    name = simulator if isinstance(simulator, str) else getattr(simulator, "__name__", "study")
    variables, budget = inputs_and_budget(simulator, inputs, budget)
    simulator = as_simulator(simulator)
    space = Inputs.of(variables, correlation)
    settings = checked_settings(
        space,
        budget=budget,
        tolerance=tolerance,
        goal=goal,
        model=model,
        design=design,
        replicates=replicates,
        seed=seed,
        failure_values=failure_values,
        least_budget=2,
    )
    batch = None if batch is None else whole_number("batch", batch)
    workers = None if workers is None else whole_number("workers", workers)
    limit = None if timeout is None else seconds(timeout, "timeout")
    given = []
    if start_from is not None:
        from surrogate.study.given import given_runs

        say = Progress(progress).say
        given = given_runs(start_from, space, None, markers=settings.failure_values, say=say)[1]
    settings.model.check(
        space, points_affordable(settings, settings.budget, first=True) + len(given)
    )
    path = store_path(store, name)
    simulator = simulator.prepare(space, path and runs_folder(path))
    if path is not None:
        settings = replace(settings, simulator=simulator.fingerprint(), reading=simulator.reading())

    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        kept = stack.enter_context(closing(open_store(path, space, settings)))
        shown = stack.enter_context(closing(Progress(progress)))
        stack.enter_context(resumed(kept, space, settings, simulator, same_simulator))
        planner = Planner(kept, simulator.seeded)
        done = kept.ledger.count(Status.DONE)
        planner.schedule.take_given(given)
        if path is not None:
            shown.say(f"Resuming {path}, with {done:,} runs done." if done else f"Store: {path}")
        planner.schedule.retry_failed(asked=retry_failed)
        kept.documents["ending"] = None
        workforce = open_executor(
            executor, simulator, kept.journal, workers=workers, timeout=limit, dashboard=dashboard
        )
        try:
            with simulator.tracing_runs(), closing(workforce):
                ending = Loop(planner, simulator, workforce, batch, interrupts, shown).run()
        except BaseException:
            with suppress(BuildError):
                kept.save()
            raise
        if ending == "interrupted":
            _fit_what_there_is(planner, hurried=interrupts.received not in (None, signal.SIGINT))
        planner.end(ending)
        kept.save()
        shown.update(planner, last=True)
        return planner.result()


def _fit_what_there_is(planner: Planner, hurried: bool) -> None:
    """After an interruption. A queue system that sent the signal will not wait long."""
    planner.store.save()
    if not planner.is_current(planner.fit) and not (hurried and planner.fit):
        with suppress(TooFewRunsError, KeyboardInterrupt):
            runs = planner.ledger.runs()
            planner.store.documents["fit"] = planner.refit(runs, planner.fit, "update")
