import pytest

from tt_obs.envs.settings import EnvSettings
from tt_obs.evaluation.gameplay import expert_score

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
    limit = None if game == "Pong" else 1500
    assert expert_score("scripted", EnvSettings.of(game), range(2), limit) >= FLOORS[game]
