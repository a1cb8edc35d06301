"""Models: settings whose `fit` turns observations into an immutable fitted model."""
