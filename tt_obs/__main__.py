"""`python -m tt_obs`."""

from tt_obs.cli import main

main()
