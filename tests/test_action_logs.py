import numpy as np
import pytest

import tt_obs
from experiments.benchmarks.footage import write_images
from tests import plain
from tt_obs.demos.formats.action_log import read_log


def read(folder, text, name="log.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_log(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        "frame,action,reward\n0,2,0\n1,0,-0.5\n2,3,1\n",
        "\ufeffframe,action,reward\r\n0,2,0\r\n1,0,-0.5\r\n2,3,1",
        "frame,action,reward\r0,2,0\r1,0,-0.5\r2,3,1\r",
        "sep=;\nFrame;Action;Reward\n0;2;0\n1;0;-0,5\n2;3;1\n;;\n",
        "Actions\nPong, 1st\n\n ACTION \treward\tnote\n2.0\t\t\n\n0\t\u22120.5\t\n3\t1\tgood\n",
        '"action","reward"\n"2","0"\n"0","-0,5"\naction,reward\n3,1\n',
        "step,action,reward\n12,3,1\n4,2,0\n8,0,-.5\n",
        ",action,reward,\n0,2,0,\n1,0,-5e-1,\n2,3,1,\n3,,,\n",
    ],
)
def test_a_log_as_people_save_it(tmp_path, text):
    log = read(tmp_path, text)
    assert (log.actions.tolist(), log.rewards.tolist()) == ([[2], [0], [3]], [0, -0.5, 1])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("action_1,action_0\n1,0.5\n0,-1\n", "log.csv"),
        ('action\n"[0.5, 1]"\n[-1.  0.]\n', "log.csv"),
        ("action[0];action[1]\n0,5;TRUE\n-1;FALSE\n", "log.csv"),
        ('{"Action": [0.5, true]}\n\n{"Action": [-1, 0]}\n', "log.jsonl"),
    ],
)
def test_actions_with_several_axes(tmp_path, text, name):
    np.testing.assert_array_equal(read(tmp_path, text, name).actions, [[0.5, 1], [-1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n", "header with an action column"),
        ("action,action\n1,2\n", "one action column"),
        ("action\n", "got none"),
        ("frame,action\n0,1\n1,\n2,1\n", "an action on line 3"),
        ("frame,action\n0,1\n1,1\n3,1\n", "frame 3 on line 4 next after 1"),
        ("frame,action\n0,1\n0,1\n", "next after 0"),
        ("frame,action\n0,1\nTotal,1\n", "line 3, got 'Total'"),
        ("action\n1\nFIRE\n", "on line 3"),
        ("action\n0,5\n", "Put quotes"),
        ("action;reward\n1;1,000\n", "thousands or decimals"),
        ("action\n1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_log_names_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"log\.csv.*{message}|{message}.*log\.csv"):
        read(tmp_path, text)


def test_an_empty_row_cannot_shift_the_labels_unseen(tmp_path):
    write_images(tmp_path / "in/ep", plain.sprites(4))
    (tmp_path / "in/ep.csv").write_text("action\n1\n\n2\n0\n")
    with pytest.raises(ValueError, match="empty row"):
        tt_obs.import_demos(tmp_path / "in", tmp_path / "out")
    (tmp_path / "in/ep.csv").write_text("action\n1\n\n2\n0\n1\n")
    assert list(tt_obs.import_demos(tmp_path / "in", tmp_path / "out")[0].actions) == [1, 2, 0, 1]
