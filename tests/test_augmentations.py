import numpy as np
import pytest
import scipy.ndimage
import torch

from tt_obs import representation as R
from tt_obs.representation import augmentations
from tt_obs.training import seeded

KINDS = (R.Affine, R.Blur, R.ColourJitter, R.Noise, R.Erase, R.Flip)


def stacks(count=3, channels=3):
    """Each stack holds one frame twice."""
    with seeded(0):
        return (0.3 + 0.4 * torch.rand(count, 1, channels, 19, 26)).repeat(1, 2, 1, 1, 1)


@pytest.fixture
def extreme(monkeypatch):
    """Make every draw its largest."""
    monkeypatch.setattr(augmentations, "_uniform", lambda x, count: torch.ones(count, len(x)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_change_happens_as_often_as_asked(kind, channels, torch_device):
    before = stacks(200, channels).to(torch_device)
    with seeded(1):
        after = kind(chance=0.3)(before.clone())
    changed = (after != before).flatten(2).any(2)
    assert after.shape == before.shape
    assert 0 <= after.min() <= after.max() <= 1
    assert 0.2 < changed.float().mean() < 0.4
    assert (changed[:, 0] != changed[:, 1]).any()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind is not R.Noise])
def test_a_stack_can_change_as_one(kind):
    after = kind(each_frame=False)(stacks(20))
    torch.testing.assert_close(after[:, 0], after[:, 1])


@pytest.mark.usefixtures("extreme")
def test_an_affine_change_is_rigid_on_frames_that_are_not_square():
    image, angle = stacks()[0, 0, 0].numpy(), np.radians(20)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    middle = (np.array(image.shape) - 1) / 2
    offset = middle - turn @ middle + 0.1 * np.array(image.shape)
    expected = scipy.ndimage.affine_transform(image, turn, offset, order=1, mode="nearest")
    np.testing.assert_allclose(R.Affine(0.1, 20, chance=1)(stacks())[0, 0, 0], expected, atol=1e-5)


def test_blur_is_gaussian():
    options = {"mode": "nearest", "radius": 2, "axes": (3, 4)}
    expected = scipy.ndimage.gaussian_filter(stacks().numpy(), 1.5, **options)
    np.testing.assert_allclose(R.Blur(1.5, chance=1)(stacks()), expected, atol=1e-5)


@pytest.mark.usefixtures("extreme")
def test_jitter_scales_brightness_and_turns_hue():
    def parts(frames):
        y, i, q = torch.einsum("ab,nsbhw->anshw", augmentations.YIQ, frames)
        return y, torch.complex(i, q)

    (y, colour), (new_y, new_colour) = parts(stacks()), parts(R.ColourJitter(1.05, 0.3)(stacks()))
    torch.testing.assert_close(new_y, 1.05 * y)
    torch.testing.assert_close(new_colour, colour * np.exp(0.3j))


def test_erasing_fills_one_rectangle():
    erased = R.Erase((0.5, 0.5), chance=1)(stacks()) == 0.5
    rows, columns = erased.any(4).sum(3), erased.any(3).sum(3)
    assert set(rows.ravel().tolist()) <= {9, 10}
    assert set(columns.ravel().tolist()) == {13}
    assert torch.equal(erased.sum((3, 4)), rows * columns)
