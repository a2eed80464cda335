import numpy as np
import pytest
import torch
from torch import nn

import tt_obs
from tests import plain
from tt_obs import Setting
from tt_obs.encoders.networks import ConvAutoencoder
from tt_obs.training import seeded


def test_the_network_is_table_4():
    network = ConvAutoencoder((210, 160, 3), 7, variational=False)
    convolutions = [layer for layer in network.encoder if isinstance(layer, nn.Conv2d)]
    assert [(c.out_channels, c.kernel_size[0], c.stride[0], c.padding) for c in convolutions] == [
        (32, 3, 2, (4, 1)),
        (64, 3, 2, (1, 1)),
        (64, 3, 2, (1, 1)),
        (16, 1, 1, (0, 0)),
    ]
    assert network.decode(torch.zeros(2, 7)).shape == (2, 3, 210, 160)


def test_the_vae_loss_is_the_elbo():
    network, images = ConvAutoencoder((9, 9, 3), 4, variational=True).eval(), torch.rand(5, 3, 9, 9)
    mean, log_variance = network.encoder(images).chunk(2, dim=1)
    posterior = torch.distributions.Normal(mean, (log_variance / 2).exp())
    draws = mean + posterior.scale * torch.randn(5, 4, generator=torch.Generator().manual_seed(0))
    divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    expected = ((network.decode(draws) - images).square().sum() + divergence.sum()) / images.numel()
    with seeded(0):
        torch.testing.assert_close(network.loss(images), expected)


@pytest.mark.parametrize("shape", [(13, 17), (23, 10, 3)])
def test_the_sweep_keeps_the_setting_that_validates_best(shape, torch_device):
    video, settings = (
        plain.sprites(150, shape),
        [Setting(1e-7, 0), Setting(1e-2, 0), Setting(1e-6, 0)],
    )
    options = {"validation": video[100:], "epochs": 3, "settings": settings, "device": torch_device}
    encoder = tt_obs.fit_autoencoder(video[:100], 8, **options)
    assert encoder.training["learning_rate"] == 1e-2
    error = tt_obs.reconstruction_error(encoder, video[100:])
    assert encoder.training["validation_mse"] == pytest.approx(error.mse, rel=1e-2)
    with pytest.raises(ValueError, match="validation"):
        tt_obs.fit_autoencoder(video, 8)


def test_pools_shuffle_every_frame_in_once(demos, frames):
    pools = list(demos.pools(30_000_000, np.random.default_rng(0)))
    sums, expected = np.concatenate([p.sum((1, 2, 3)) for p in pools]), frames.sum((1, 2, 3))
    assert len(pools) == 5
    assert sorted(sums) == sorted(expected)
    assert list(sums) != list(expected)


def test_a_module_encoder_opens_only_in_its_own_architecture(tmp_path):
    module, video = nn.Sequential(nn.Conv2d(3, 2, 5, 4), nn.Tanh()), plain.sprites(20)
    encoder = tt_obs.from_module(module, video)
    expected = module(torch.tensor(video).permute(0, 3, 1, 2) / 255).flatten(1).detach()
    module[0].weight.data.zero_()
    np.testing.assert_allclose(encoder.encode(video), expected, atol=1e-6)
    encoder.save(tmp_path / "module")
    for other, message in (
        (None, "module="),
        (module[:1], "other latents"),
        (nn.Tanh(), "weights"),
    ):
        with pytest.raises(tt_obs.FormatError, match=message):
            tt_obs.load_encoder(tmp_path / "module", module=other)
