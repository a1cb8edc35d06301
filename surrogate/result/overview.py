"""How a study stands, in words and as plain data."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from surrogate.analysis.forecast import Forecast, forecast
from surrogate.analysis.verdict import between_levels, in_ratios
from surrogate.designs.confirming import MOST as MOST_CONFIRMING
from surrogate.errors import InputError
from surrogate.goals.base import Answer
from surrogate.inputs import Inputs
from surrogate.result.record import Confirmation, Fit, Settings, StopReason
from surrogate.store.reading import is_in_use, read_summary
from surrogate.store.tally import Tally

_wrap = partial(textwrap.fill, width=100, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True, eq=False)
class Overview:
    """All of a study but its runs. `running` says that a build holds the store now."""

    inputs: Inputs
    settings: Settings
    fit: Fit | None
    stop_reason: StopReason
    tally: Tally
    store: Path | None
    running: bool = False
    confirmation: Confirmation | None = None  # of a tolerance that is met
    conflict: str = ""  # how new runs disagreed with old ones, if they did

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        documents: Mapping[str, Any],
        tally: Tally,
        store: Path | None,
        running: bool = False,
    ) -> Overview:
        ending: StopReason = documents["ending"] or "interrupted"
        conflict = baseline.conflict if (baseline := documents.get("baseline")) else ""
        settings, fit = documents["settings"], documents["fit"]
        test = documents.get("confirmation")
        if fit and test and (least := test.least_errors):
            outputs = {
                n: o.no_better_than(least.get(n, 0)) for n, o in fit.surrogate.outputs.items()
            }
            fit = replace(fit, surrogate=replace(fit.surrogate, outputs=outputs), answer=None)
        confirmation = test if ending == "tolerance" else None
        return cls(inputs, settings, fit, ending, tally, store, running, confirmation, conflict)

    @classmethod
    def read(cls, store: Path) -> Overview:
        documents, tally = read_summary(store)
        return cls.of(documents["inputs"], documents, tally, store, is_in_use(store))

    @property
    def errors(self) -> dict[str, float]:
        outputs = self.fit.surrogate.outputs if self.fit else {}
        return {name: float(output.error) for name, output in outputs.items()}

    @property
    def error(self) -> float:
        return max(self.errors.values(), default=math.inf)

    @property
    def answer(self) -> Answer | None:
        """To a goal that asks for more than an accurate surrogate."""
        answer = self.fit and self.fit.answer
        return answer if answer and answer.rows() else None

    @property
    def missed_tolerance(self) -> bool:
        return self.settings.tolerance is not None and self.stop_reason == "budget"

    @property
    def checked(self) -> str:
        """What has confirmed a tolerance that is met, and what it cannot rule out."""
        if not (self.confirmation and self.confirmation.hidden):
            return ""
        runs, percent = self.confirmation.runs, math.ceil(100 * self.confirmation.hidden)
        if self.answer:
            return f"by {runs:,} fresh runs."
        return f"by {runs:,} fresh runs. A regime under {percent}% of the inputs could still hide."

    def forecast(self, tolerance: float | None = None) -> Forecast:
        """For the given tolerance, else the study's own, else half the present error."""
        if self.fit is None:
            raise InputError("A forecast needs a fitted model, and there is none yet.")
        if tolerance is not None and not tolerance > 0:
            raise InputError(f"tolerance must be above 0, and is {tolerance}.")
        own = None if self.answer else self.settings.tolerance  # which is then the answer's
        aim = tolerance or own or float(f"{self.error / 2:.1g}") or 1e-16
        spent = self.tally.done + self.tally.failed
        found = forecast(self.fit.surrogate, self.fit.history, spent, aim)
        unconfirmed = self.stop_reason != "tolerance" and aim == own
        if found.more_runs == 0 and unconfirmed:
            return Forecast(aim, MOST_CONFIRMING, "fresh runs have yet to confirm it")
        return found

    def advice(self) -> list[str]:
        """What to try next."""
        advice: list[str] = []
        if self.conflict:
            return advice
        if self.stop_reason == "interrupted" and not self.running and self.store:
            advice.append("Start the same build again to go on from here.")
        if self.fit is None or self.stop_reason == "tolerance":
            return advice
        if self.answer:
            return advice + self.answer.advice(self.settings.tolerance)
        for output in self.fit.surrogate.outputs.values():
            if output.error > 1e-3 and (words := output.advice()):
                advice.append(words)
        if any(map(between_levels, self.fit.surrogate.outputs.values())):
            advice.append("To predict between the table's levels, add some runs between them.")
        elif self.error > 1e-8 or self.missed_tolerance:
            advice.append(str(self.forecast()))
        return list(dict.fromkeys(advice))

    def as_dict(self) -> dict[str, Any]:
        """For --json."""
        outputs = self.fit.surrogate.outputs if self.fit else {}
        failures = self.fit.surrogate.failures if self.fit else None
        return {
            "answer": self.answer and self.answer.as_dict(),
            "store": self.store and str(self.store),
            "running": self.running,
            "stop_reason": None if self.running else self.stop_reason,
            "runs": self.tally.done + self.tally.failed,
            "done": self.tally.done,
            "failed": self.tally.failed,
            "pending": self.tally.pending,
            "budget": self.settings.budget,
            "tolerance": self.settings.tolerance,
            "confirming_runs": self.confirmation and self.confirmation.runs,
            "could_hide": self.confirmation and self.confirmation.hidden,
            "conflict": self.conflict or None,
            "error": self.error if self.fit else None,
            "errors": self.errors,
            "ratio_errors": {name: output.ratio_error for name, output in outputs.items()},
            "errors_throughout": {name: out.error_throughout for name, out in outputs.items()},
            "noise": {name: output.noise for name, output in outputs.items()},
            "models": {name: output.describe() for name, output in outputs.items()},
            "inputs": list(self.inputs.variables),
            "simulator_seconds": self.tally.seconds,
            "failures": self.tally.causes,
            "failure_region": failures and {"share": failures.share, "where": failures.describe()},
            "more_runs": self.forecast().more_runs if self.fit and not self.answer else None,
            "advice": self.advice(),
        }

    def __str__(self) -> str:
        leading = self.answer.rows() if self.answer else []
        rows = [*leading, ("Runs", self._runs_in_words())]
        if self.conflict:
            rows.append(("Caution", self.conflict))
        if self.checked:
            rows.append(("Checked", self.checked))
        rows += self._models_in_words()
        for kind in self.tally.causes:
            others = f" (and {kind['count'] - 1:,} like it)" if kind["count"] > 1 else ""
            rows.append(("Failed", f"run {kind['run']}{others}: {kind['cause']}"))
        rows += [("Next", words) for words in self.advice()]
        if self.store:
            rows.append(("Store", str(self.store)))
        # Only prose is wrapped: a path or a cause should stay on one line, to be searched for.
        return "\n".join(
            _wrap(text, initial_indent=f"{label:8}", subsequent_indent=" " * 8)
            if label in ("Ratio", "Model", "Next", "Caution", *dict(leading)) and "\n" not in text
            else f"{label:8}{text}".replace("\n", "\n" + " " * 8 * (label in dict(leading)))
            for label, text in rows
        )

    def _runs_in_words(self) -> str:
        tally, settings = self.tally, self.settings
        counts = {"done": tally.done, "failed": tally.failed, "pending": tally.pending}
        words = ", ".join(f"{n:,} {word}" for word, n in counts.items() if n or word == "done")
        if not settings.budget:
            return words
        words += f", {tally.given:,} of them made elsewhere and the rest" if tally.given else ","
        ending = {
            "tolerance": f"the tolerance of {settings.tolerance} is met",
            "budget": "finished",
            "interrupted": "interrupted",
        }[self.stop_reason]
        if self.missed_tolerance:
            ending = f"spent before the tolerance of {settings.tolerance} was surely met"
            if (self.answer or self).error <= (settings.tolerance or 0):
                ending = f"spent before fresh runs confirmed the tolerance of {settings.tolerance}"
        return (
            f"{words} of a budget of {settings.budget:,}: {'running' if self.running else ending}"
        )

    def _models_in_words(self) -> list[tuple[str, str]]:
        if self.fit is None:
            return [("Error", "not known: there is no model yet")]
        surrogate, rows = self.fit.surrogate, []
        for name, output in surrogate.outputs.items():
            words = (
                f"{output.error:.2g} for {name} (root mean square error over standard deviation)"
            )
            if surrogate.runs < self.tally.done:
                words += f", from the first {surrogate.runs:,} runs"
            rows.append(("Error", words))
            if output.ratio_error is not None:
                rows.append(("Ratio", f"{in_ratios(output.ratio_error)}, for {name}"))
            if between := between_levels(output):
                rows.append(("Caution", between))
            rows.append(("Model", output.describe()))
            if output.noise:
                rows.append(("Noise", f"{output.noise:.3g} in one run of {name}"))
        if failures := surrogate.failures:
            words = (
                f"{failures.sentence} That region holds {failures.share:.0%} of "
                "the inputs' distribution. The error leaves it out, and predictions in it are not "
                "to be trusted."
            )
            rows.append(("Caution", words))
        return rows
