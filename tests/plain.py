"""Obvious versions of the fast paths, and synthetic data."""

import numpy as np


def textbook_tt_svd(tensors, epsilon):
    """Oseledets' TT-SVD in float64; returns cores (rank before, mode, rank)."""
    modes = tensors.shape[1:]
    data = np.moveaxis(tensors.astype(np.float64), 0, -1)
    budget, rank, cores = epsilon**2 * np.sum(data**2) / len(modes), 1, []
    for mode in modes:
        left, values, right = np.linalg.svd(data.reshape(rank * mode, -1), full_matrices=False)
        kept = int((np.cumsum(values[::-1] ** 2) > budget).sum())
        cores.append(left[:, :kept].reshape(rank, mode, kept))
        data, rank = values[:kept, None] * right[:kept], kept
    return cores


def algorithm_1(cores, frames):
    data = frames.reshape(len(frames), -1).T.astype(np.float64)
    for core in cores:
        basis = core.reshape(-1, core.shape[2])
        data = basis.T @ data.reshape(len(basis), -1)
    return data.T


def expand(cores, latents):
    data = latents.T.astype(np.float64)
    for core in reversed(cores):
        data = core.reshape(-1, core.shape[2]) @ data.reshape(core.shape[2], -1)
    return data.reshape(-1, len(latents)).T


def relative(found, expected):
    expected = np.asarray(expected, np.float64)
    return np.linalg.norm(np.reshape(found, expected.shape) - expected) / np.linalg.norm(expected)


def error(encoder, frames):
    return relative(encoder.decode(encoder.encode(frames)), frames)


def skew(core):
    basis = core.reshape(-1, core.shape[2]).astype(np.float64)
    return np.abs(basis.T @ basis - np.eye(basis.shape[1])).max()


def stacked(encoder, frames, stack_size=4):
    """One episode's observations."""
    latents = (encoder.encode(frames) - encoder.center) / encoder.scale
    padded = [latents[0]] * (stack_size - 1) + list(latents)
    return np.array([np.concatenate(padded[t : t + stack_size]) for t in range(len(frames))])


def assert_observations_match(found, expected):
    """The promise: agreement to 1e-4 of each observation's norm."""
    gaps = np.linalg.norm(np.asarray(found) - expected, axis=-1)
    assert np.all(gaps <= 1e-4 * np.linalg.norm(expected, axis=-1))


def sprites(count, shape=(24, 20, 3), seed=0, number=3):
    """Squares that wander over a striped background: sparse video."""
    generator = np.random.default_rng(seed)
    video = np.empty((count, *shape), np.uint8)
    video[:] = generator.integers(0, 120, (shape[0], 1, *shape[2:]))
    for _ in range(number):
        colour = generator.integers(100, 256, shape[2:])
        path = np.cumsum(generator.integers(-1, 2, (count, 2)), axis=0) + generator.integers(99)
        for frame, (row, column) in zip(video, path % shape[:2], strict=True):
            frame[row : row + 3, column : column + 2] = colour
    return video


def waves(count, shape=(24, 20, 3), seed=0):
    """Drifting waves with noise: dense video."""
    generator = np.random.default_rng(seed)
    grid = np.indices((count, *shape))
    phases = np.tensordot(generator.uniform(0, 0.9, (4, len(grid))), grid, axes=1)
    video = 128 + 28 * np.sin(phases).sum(0) + generator.normal(0, 2, grid.shape[1:])
    return np.clip(video, 0, 255).astype(np.uint8)
