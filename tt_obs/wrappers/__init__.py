"""Observation wrappers: three fronts over one stacker."""
