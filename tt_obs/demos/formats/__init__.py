"""Readers of other people's demonstrations. Each describes its files as a `Source`."""
