"""Every benchmark; `python -m experiments.benchmarks` runs them."""
