"""Demonstrations: the episode store, recording, importing and latents."""
