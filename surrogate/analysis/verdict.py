"""The findings in plain words, for the report and for a notebook."""

import math

import numpy as np

from surrogate.analysis.statistics import Statistics
from surrogate.emulator.outputs import FittedOutput
from surrogate.errors import joined

# The greatest error that earns each grade, and what such a model is good for.
GRADES = (
    (0.01, "excellent", "It can stand in for the simulator."),
    (0.05, "good", "It suits statistics, sensitivity and a first search for an optimum."),
    (0.2, "fair", "Trust the trends and the ranking of inputs, and check single values by a run."),
    (0.5, "rough", "It shows only the main trends."),
    (np.inf, "poor", "Do not rely on it yet."),
)
MOST_NAMED = 5
NEGLIGIBLE = 0.01
CLEARLY_MORE = 1.5  # than an error, which is itself known no better


def grade(error: float) -> tuple[str, str]:
    """A word for a model with this relative error, and a sentence on its use."""
    return next(((word, use) for limit, word, use in GRADES if error <= limit), GRADES[-1][1:])


def graded_error(output: FittedOutput) -> float:
    """Of an output that spans decades, the standard deviation says nothing of most values."""
    return output.error if output.ratio_error is None else output.ratio_error


def percent(share: float) -> str:
    if np.isnan(share):
        return "undefined"
    if share < 1e-5:
        return "under 0.001%"
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"


def in_ratios(error: float) -> str:
    factor = f"{1 + error:.{2 + max(0, -math.floor(math.log10(error or 1)))}g}"
    return (
        f"predictions are typically within a factor of {factor} ({percent(error)}), at small "
        "values as at large"
    )


def between_levels(output: FittedOutput) -> str:
    """The doubt that the error of a factorial table leaves out, if there is much."""
    if output.error_throughout <= CLEARLY_MORE * output.error:
        return ""
    return (
        "That is for inputs like the table's. Between its levels, and in combinations that it "
        f"lacks, the error may be {output.error_throughout:.2g} of the standard deviation. "
        "Intervals there, and statistics, allow for that."
    )


def how_good(statistics: Statistics) -> str:
    output = statistics.response.output
    if output.constant:
        return f"{statistics.name}: {output.describe()}"
    word, use = grade(graded_error(output))
    if between := between_levels(output):
        use = between
    if output.ratio_error is not None:
        return (
            f"The model of {statistics.name} is {word}: {in_ratios(output.ratio_error)}. {use} "
            f"Its error is {percent(output.error)} of the output's standard deviation, which only "
            "the largest values decide."
        )
    rmse = np.sqrt(np.mean(output.among_rows.misses**2)) if output.among_rows else output.rmse
    words = (
        f"The model of {statistics.name} is {word}: its typical error is {rmse:.2g}, which "
        f"is {percent(output.error)} of the output's standard deviation. {use}"
    )
    # Values that are fitted one by one may differ in scale, so that the whole hides a poor one.
    worst = output.components[output.neediest].error
    if not (output.compressed or output.among_rows) and grade(worst)[0] != word:
        label = statistics.label(int(output.basis[output.neediest].argmax()))
        words += f" But {label} is only {grade(worst)[0]}, with an error of {percent(worst)}."
    if output.noise:
        words += f" One run has a noise of {output.noise:.2g}, which the model averages out."
    return words


def what_matters(statistics: Statistics) -> str:
    if statistics.response.output.constant:
        return f"No input was seen to change {statistics.name}, so its indices are undefined."
    names, first, total = statistics.ranked()
    if len(names) == 1:
        return f"{names[0]} is the only input."
    if not np.nan_to_num(total).any():
        return f"The model has found no input that changes {statistics.name}."
    share = np.maximum(first, total)
    count = int(np.clip(np.count_nonzero(share >= max(0.05, share[0] / 10)), 1, MOST_NAMED))
    leading = [f"{name} ({percent(s)})" for name, s in zip(names[:count], share, strict=False)]
    sentences = [
        f"{statistics.name} depends most on {joined(leading)}, by the share of its variance that "
        f"{'each' if count > 1 else 'this input'} has a part in."
    ]
    if statistics.response.dependent:
        correlated = statistics.response.inputs.correlation is not None
        cause = "correlation" if correlated else "the failure region"
        sentences.append(f"Shares can overlap, since {cause} ties the inputs together.")
    elif (joint := 1 - float(first.sum())) > 0.05 and (total - first).sum() > joint:
        sentences.append(f"About {percent(joint)} comes from inputs acting together.")
    # Whatever the model missed could belong to any one input.
    if statistics.response.output.error_throughout**2 < NEGLIGIBLE:
        high = np.maximum(first.high, total.high)
        if idle := [
            name
            for name, bound in zip(names[count:], high[count:], strict=True)
            if bound < NEGLIGIBLE
        ]:
            who = joined(idle) if len(idle) <= MOST_NAMED else f"{len(idle):,} inputs"
            verb = "each account" if len(idle) > 1 else "accounts"
            sentences.append(f"{who} {verb} for under 1%.")
    return " ".join(sentences)
