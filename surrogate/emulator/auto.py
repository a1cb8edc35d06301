"""The default model: a Gaussian process, sampled or searched for, unless another kind is better."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import Effort, FitContext, FittedModel, Guide, Model, Observations
from surrogate.contracts.posterior import Posterior
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.model import BayesianProcess
from surrogate.methods.gp.fitted import FittedGaussianProcess
from surrogate.methods.gp.model import GaussianProcess
from surrogate.methods.monomial.model import Monomial
from surrogate.methods.polynomial.model import Polynomial
from surrogate.methods.ridge.model import Ridge
from surrogate.numerics.stacking import nearest_shares

PROCESS, BAYESIAN = "Gaussian process", "Bayesian process"
CANDIDATES: dict[str, Model] = {
    PROCESS: GaussianProcess(search=True),
    BAYESIAN: BayesianProcess(),
    "polynomial": Polynomial(),
    "ridge": Ridge(),
    "monomial": Monomial(),
}
RETRIAL = 1.5  # while a build goes on, a losing model is fitted again when the runs grow this much
MARGIN = 0.8  # the least of several noisy estimates is too low, so a rival must win by this factor
#: A model that picked its form states 0.7 of its true error, give or take a factor of 1.6, on real
#: simulators. So its error must be below this share of the Bayesian process's.
CLEAR_LEAD = 0.5
TRAILING = 48  # points; a search that is still behind gets no more effort in the last fit
#: Runs along each axis, from which they resolve local features. Only the search models those: on
#: Franke's function at 64 runs, it has a fifth of the error.
DENSE = 5
SETTLED = 1e-3  # an error that the Bayesian process hardly ever reaches, so it is not tried


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedAuto(FittedModel):
    """The model `chosen`, with the latest fit of every kind that could be fitted."""

    choice: str
    compared: tuple[str, ...]  # the fits that were made to these observations
    fits: dict[str, FittedModel]

    @property
    def chosen(self) -> FittedModel:
        return self.fits[self.choice]

    @property
    def cautious_error(self) -> float:
        return self.chosen.cautious_error

    def penalised(self, added: float) -> Self:
        fits = self.fits | {self.choice: self.chosen.penalised(added)}
        return replace(super().penalised(added), fits=fits)

    def predict(self, x: Matrix) -> Vector:
        return self.chosen.predict(x)

    def gradient(self, x: Matrix) -> Matrix:
        return self.chosen.gradient(x)

    def unpenalised_error(self, x: Matrix) -> Vector:
        return self.chosen.unpenalised_error(x)

    def interval(self, x: Matrix, level: float) -> tuple[Vector, Vector]:
        return self.chosen.interval(x, level)

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return self.chosen.posterior(inputs, points)

    def guide(self) -> Guide | None:
        """The Bayesian process if it was chosen, and else the searched one, whichever was."""
        return self.fits[BAYESIAN if self.choice == BAYESIAN else PROCESS].guide()

    def describe(self) -> str:
        # The rivals' errors would lack the penalty.
        if len(self.compared) == 1 or self.extrapolation_penalty:
            return self.chosen.describe()
        errors = ", ".join(f"{name} {self.fits[name].error:.2g}" for name in self.compared)
        why = (
            "no other kind was clearly" if self.choice in (PROCESS, BAYESIAN) else "it was clearly"
        )
        return f"{self.chosen.describe()} Chosen because {why} better (errors: {errors})."


@dataclass(frozen=True)
class AutoModel(Model):
    """Fits every kind of model in `CANDIDATES` side by side, and keeps the most accurate."""

    automatic: ClassVar[bool] = True

    def check(self, inputs: Inputs, points: int) -> None:
        CANDIDATES[PROCESS].check(inputs, points)

    def fit(self, data: Observations, context: FitContext) -> FittedAuto:
        self.check(data.inputs, len(data.y))
        previous = context.previous if isinstance(context.previous, FittedAuto) else None
        earlier = previous.fits if previous else {}
        # Work that is sent to a worker cannot send out more.
        alone = FitContext(effort=context.effort, seed=context.seed)
        jobs = {
            name: replace(alone, previous=earlier.get(name))
            for name in _due(previous, data, context.effort)
        }
        far_behind = previous and previous.rmse < earlier[PROCESS].rmse / 10
        if far_behind and context.effort == "update" and BAYESIAN not in jobs:
            jobs[PROCESS] = replace(jobs[PROCESS], effort="reuse")
        trailing = previous and previous.choice == BAYESIAN and len(data.y) >= TRAILING
        if trailing and context.effort == "thorough":
            jobs[PROCESS] = replace(jobs[PROCESS], effort="update")
        results = context.map(partial(_attempt, data), list(jobs.items()))
        fresh = {name: fit for name, fit in zip(jobs, results, strict=True) if fit is not None}
        choice = _choice(data, fresh)
        best = fresh[choice]
        return FittedAuto(
            rmse=best.rmse,
            sd=best.sd,
            noise=best.noise,
            held_out=best.held_out,
            degrees_of_freedom=best.degrees_of_freedom,
            choice=choice,
            compared=tuple(fresh),
            fits=fresh if context.effort == "thorough" else earlier | fresh,
        )


def process_of(fitted: FittedModel | None) -> FittedGaussianProcess | None:
    """The Gaussian process that `fitted` is, or that it weighed."""
    process = fitted.fits[PROCESS] if isinstance(fitted, FittedAuto) else fitted
    return process if isinstance(process, FittedGaussianProcess) else None


def _due(previous: FittedAuto | None, data: Observations, effort: Effort) -> list[str]:
    """The kinds to fit. While a build goes on, those that lost are tried only now and then."""
    choice, (n, d) = previous.choice if previous else PROCESS, data.x.shape

    def is_overdue(name: str) -> bool:
        last = len(previous.fits[name].held_out) if previous and name in previous.fits else 0
        return effort == "thorough" or (effort == "update" and n >= RETRIAL * last)

    if n >= DENSE**d or not BayesianProcess.suits(data):
        sampling = False
    elif previous and choice == BAYESIAN:
        # Another function may borrow the searched kernel, whose error is then recalibrated.
        sampling = effort != "reuse" or previous.is_of(data)
        if sampling and not is_overdue(PROCESS):
            return [BAYESIAN]
    else:
        sampling = is_overdue(BAYESIAN) and not (previous and previous.error < SETTLED)
    due = [PROCESS, BAYESIAN] if sampling else [PROCESS]
    # With few inputs a Gaussian process is never far behind, so rivals wait for the last fit.
    waiting = d <= 10 and effort != "thorough"
    for name in list(CANDIDATES)[2:]:
        if name == choice or (is_overdue(name) and not waiting and (name != "ridge" or d > 3)):
            due.append(name)
    return due


def _attempt(data: Observations, job: tuple[str, FitContext]) -> FittedModel | None:
    """None if this kind of model does not suit the inputs or the output, or needs more runs."""
    name, context = job
    try:
        CANDIDATES[name].check(data.inputs, len(data.y))
        return CANDIDATES[name].fit(data, context)
    except InputError, OverflowError:
        if name == PROCESS:
            raise
        return None


def _choice(data: Observations, fits: dict[str, FittedModel]) -> str:
    picked = {name: fit for name, fit in fits.items() if name != BAYESIAN}
    if not picked:
        return BAYESIAN
    best = _best(data, picked)
    noisy = data.noise is None and fits[PROCESS].noise > 0  # which only the search can tell
    if BAYESIAN in fits and not noisy and fits[best].rmse > CLEAR_LEAD * fits[BAYESIAN].rmse:
        return BAYESIAN
    return best


def _best(data: Observations, fits: dict[str, FittedModel]) -> str:
    """A rival must both state a lower error and predict the held-out runs about as well."""
    margin = MARGIN * min(1, len(data.y) / 24) ** 3  # a handful of runs can be fitted by luck
    rivals = [name for name, fit in fits.items() if fit.rmse < margin * fits[PROCESS].rmse]
    if not rivals:
        return PROCESS
    scaling = data.inputs.scaling
    shares = nearest_shares(scaling(data.x), scaling(data.reference(1024)))
    span = data.y.max() - data.y.min() or 1.0
    missed = {name: shares @ ((data.y - fit.held_out) / span) ** 2 for name, fit in fits.items()}
    slack = 1.5 if fits[PROCESS].noise < fits[PROCESS].rmse else 1  # noise swamps differences
    confirmed = [name for name in rivals if missed[name] < slack * missed[PROCESS]]
    return min(confirmed, key=lambda name: fits[name].rmse, default=PROCESS)
