"""Behavioral cloning: the policy, its recipes and agents."""
