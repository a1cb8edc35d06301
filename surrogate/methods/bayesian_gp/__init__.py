"""A fully Bayesian Gaussian process on learned features of the inputs."""
