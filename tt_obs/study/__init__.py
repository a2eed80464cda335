"""Studies: a grid of experiments from one config file."""
