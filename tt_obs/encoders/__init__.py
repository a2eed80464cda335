"""Encoders: one protocol, one file format, one module for each kind."""
