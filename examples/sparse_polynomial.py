"""Find the few terms that matter among 200 inputs from 160 runs, then keep only eight of them."""

import numpy as np

import surrogate as sg


def response(x):
    return np.exp(x[3]) + np.sin(2 * x[199]) + x[50] * x[77] + x[3] * x[10] ** 2


if __name__ == "__main__":
    result = sg.build(
        response,
        inputs={"x": sg.Uniform(-1, 1, size=200)},
        model=sg.Polynomial(),
        budget=160,
        seed=0,
        executor="inline",
        store=False,
    )
    print(result)

    small = result.compress(8)
    print(small)
    model = small.model()
    for coefficient, exponents in zip(model.coefficients, model.exponents, strict=True):
        factors = [f"ψ{exponents[j]}(x[{j}])" for j in np.flatnonzero(exponents)]
        print(f"{coefficient:+.4f}", *factors)
