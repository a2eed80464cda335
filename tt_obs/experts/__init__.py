"""Demonstrators: scripted players, callables and Stable-Baselines3 policies."""
