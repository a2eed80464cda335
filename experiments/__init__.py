"""Benchmarks and study configs; not part of the wheel."""
