"""A surrogate as one C99 file that needs only libm."""

from collections.abc import Iterator
from pathlib import Path

from surrogate.analysis.region import BoundedSurrogate
from surrogate.c_source import Source, block, body, checked_name, quoted
from surrogate.emulator.auto import FittedAuto
from surrogate.emulator.constant import FittedConstant
from surrogate.emulator.logarithmic import LOGARITHMS, FittedLogarithm
from surrogate.emulator.outputs import FittedOutput
from surrogate.export.c_region import outside_body
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp import c as bayesian_gp_c  # noqa: F401
from surrogate.methods.gp import c as gp_c  # noqa: F401
from surrogate.methods.monomial import c as monomial_c  # noqa: F401
from surrogate.methods.polynomial import c as polynomial_c  # noqa: F401
from surrogate.methods.ridge import c as ridge_c  # noqa: F401
from surrogate.result.destination import check_destination, draft_of, opens_with

_OPENING = r"/\*\n \* void [^\n]*\n \*\n \* A surrogate fitted to"


def write_c(surrogate: BoundedSurrogate, name: str, path: Path) -> None:
    check_destination(path, "an exported model", opens_with(_OPENING))
    with draft_of(path) as draft:
        draft.write_text(to_c(surrogate, name), encoding="ascii")


def to_c(surrogate: BoundedSurrogate, name: str) -> str:
    """The text of a file that defines `void name(const double *x, double *y)`, and beside it only
    `int name_outside(const double *x)`, which is `result.outside`.

    x holds the inputs and y the outputs, each end to end in their order, with arrays in row order.
    """
    source = Source(checked_name(name))
    steps, start = [], 0
    for output in surrogate.outputs.values():
        steps.append(_output(output, start, source))
        start += len(output.offset)
    guard = source.fill(
        """
        for (int j = 0; j < $inputs; j++)
            if (isnan(x[j])) {
                for (int i = 0; i < $outputs; i++)
                    y[i] = NAN;
                return;
            }
        """,
        inputs=surrogate.inputs.dimension,
        outputs=start,
    )
    signature = f"void {name}(const double *x, double *y)"
    check = f"int {name}_outside(const double *x)"
    about = _about(surrogate, signature, check, start)
    comment = "\n".join(f" * {line}".rstrip() for line in about)
    functions = [
        f"{check}\n{block(outside_body(surrogate.region, source))}",
        "\n".join([signature, block("\n".join([guard, *steps]))]),
    ]
    parts = [f"/*\n{comment}\n */", "#include <math.h>", f"{signature};\n{check};"]
    parts += source.definitions + functions
    return "\n\n".join(parts) + "\n"


@body.register
def _auto(model: FittedAuto, source: Source) -> str:
    return body(model.chosen, source)


@body.register
def _logarithm(model: FittedLogarithm, source: Source) -> str:
    return source.fill(
        """
        const double g = fmin(fmax($sign * $logarithm(x) + $bias, $least), $most);
        return $sign * fmax(exp(g) - $shift, 0);
        """,
        logarithm=source.function("logarithm", body(model.logarithm, source)),
        bias=model.scale.bias,
        least=LOGARITHMS[0],
        most=LOGARITHMS[1],
        sign=model.scale.sign,
        shift=model.scale.shift,
    )


@body.register
def _constant(model: FittedConstant, source: Source) -> str:
    return source.fill("(void)x;\nreturn $value;", value=model.value)


def _output(output: FittedOutput, start: int, source: Source) -> str:
    calls = [f"{source.function('model', body(part, source))}(x)" for part in output.components]
    if not output.shape:
        return f"y[{start}] = {calls[0]};"
    return source.fill(
        """
        {
            const double score[] = {$calls};
            for (int i = 0; i < $size; i++)
                y[$start + i] = $offset[i];
            for (int k = 0; k < $count; k++)
                for (int i = 0; i < $size; i++)
                    y[$start + i] += score[k] * $basis[k * $size + i];
        }
        """,
        calls=",\n        ".join(calls),
        size=len(output.offset),
        start=start,
        offset=output.offset,
        count=len(calls),
        basis=output.basis,
    )


def _about(surrogate: BoundedSurrogate, signature: str, check: str, outputs: int) -> Iterator[str]:
    yield f"{signature};"
    yield ""
    yield f"A surrogate fitted to {surrogate.runs} runs. It keeps no state, and is thread-safe."
    yield "Each error is a root mean square over the output's standard deviation. The function"
    yield "returns numbers for any x, so ask this one whether to trust them:"
    yield ""
    yield f"{check};"
    yield ""
    yield "It returns 0 where the errors hold, and 1 for a NaN, a value out of range or beyond the"
    yield "runs, a label that no run had, or values that are implausible together."
    if surrogate.failures is not None:
        yield f"It is also 1 where the simulator fails: {quoted(surrogate.failures.describe())}"
    yield ""
    yield f"Inputs, {surrogate.inputs.dimension} in all:"
    yield from _inputs(surrogate.inputs)
    yield f"Outputs, {outputs} in all:"
    start = 0
    for name, output in surrogate.outputs.items():
        place = _place("y", start, start + len(output.offset))
        shape = f", {' by '.join(map(str, output.shape))} in row order" * (len(output.shape) > 1)
        error = "no variation found" if output.constant else f"error {output.error:.2g}"
        if output.among_rows:
            error += f" at the table's levels ({output.error_throughout:.2g} between them)"
        if output.ratio_error is not None:
            error += f", or {output.ratio_error:.2g} of the value"
        yield f"  {place}: {quoted(name)}{shape}, {error}"
        start += len(output.offset)


def _inputs(inputs: Inputs) -> Iterator[str]:
    for name, where in inputs.slices.items():
        marginal, (low, high) = inputs.marginals[where.start], inputs.range[:, where]
        if marginal.labels is not None:
            values = ", ".join(f"{i} for {quoted(v)}" for i, v in enumerate(marginal.labels))
        else:
            unit = f", in {quoted(marginal.unit)}" if marginal.unit else ""
            values = f"from {low.min():.7g} to {high.max():.7g}{unit}"
        yield f"  {_place('x', where.start, where.stop)}: {quoted(name)}, {values}"


def _place(array: str, start: int, stop: int) -> str:
    return f"{array}[{start}]" + (f" to {array}[{stop - 1}]" if stop > start + 1 else "")
