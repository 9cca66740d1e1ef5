import numpy as np
import pytest
import torch

from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager


def commander(**settings):
    mappo = {"encoder": "max_pool", "score_choices": True, "hidden_dims": [16, 8]} | settings
    env = {"name": "campaign", "echelon": "division"}
    return MARLManager(resolve({"env": env, "MARL": {"algorithm": "mappo", "mappo": mappo}}))


def random_rows(layout, count=40):
    rows = 2 * torch.rand(count, layout.size, generator=torch.Generator().manual_seed(0)) - 1
    rows[:, layout.ego_size] = torch.arange(count) % (layout.max_neighbours + 1)
    return rows


@pytest.mark.parametrize("score_choices", [True, False])
def test_scores_follow_their_choices_when_those_are_shuffled(score_choices):
    algorithm = commander(score_choices=score_choices, share_trunk=True).algorithm
    rows, columns, order = random_rows(algorithm.layout), algorithm.layout.choices, [3, 0, 4, 2, 1]
    shuffled = rows.clone()
    shuffled[:, columns] = rows[:, columns].unflatten(1, (5, -1))[:, order].flatten(1)
    (logits, values), (moved, same) = algorithm.online(rows), algorithm.online(shuffled)
    assert torch.allclose(moved, logits[:, order], atol=1e-6) == score_choices
    assert torch.allclose(same, values, atol=1e-6) == score_choices


@pytest.mark.parametrize("share_trunk", [True, False])
def test_it_learns_to_take_the_choice_whose_own_feature_is_highest(share_trunk):
    algorithm = commander(share_trunk=share_trunk, learning_rate_actor=0.02).algorithm
    rows = random_rows(algorithm.layout, 256)
    best = rows[:, algorithm.layout.choices].unflatten(1, (5, -1))[:, :, 3].argmax(dim=1)
    for _ in range(40):
        loss = torch.nn.functional.cross_entropy(
            algorithm.online.actor_outputs(rows[:200]), best[:200]
        )
        algorithm.gradient_step("actor", loss)
    chosen = algorithm.act(rows[200:].numpy(), explore=False)[:, 0]
    assert np.mean(chosen == best[200:].numpy()) > 0.6
