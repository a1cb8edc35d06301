"""The simulator of beam.toml."""


def deflection(length, load):
    """How far (m) the tip of a steel cantilever, 50 mm square, bends under a load (N)."""
    modulus, second_moment = 210e9, 0.05**4 / 12
    return load * length**3 / (3 * modulus * second_moment)
