import numpy as np
import pytest

from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.gameplay import game_score
from tt_obs.experts.choosing import scripted_player

FLOORS = {
    "Pong": 10,
    "Breakout": 60,
    "MsPacman": 1200,
    "Qbert": 1500,
    "Seaquest": 600,
    "SpaceInvaders": 400,
    "BeamRider": 1000,
}


@pytest.mark.parametrize("game", FLOORS)
def test_scripted_players_reach_their_floors(game):
    settings = EnvSettings.of(game)
    player, env = scripted_player(settings), settings.make()
    limit = None if game == "Pong" else 1500
    assert np.mean([game_score(env, player, seed, limit) for seed in (0, 1)]) >= FLOORS[game]
