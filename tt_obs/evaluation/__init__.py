"""Measures: reconstruction, action accuracy and play."""
