import copy

import pytest
import torch

from gravity_env.nn.bags import Bags
from gravity_training.agents.td import value_agent
from gravity_training.policies import adam
from gravity_training.run.starting import new_learner
from tests.training.conftest import tiny


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("trunk", [[7], [33, 16, 5]])
def test_its_steps_are_those_of_torchs_cross_entropy(trunk, is_compiled):
    whole_batch = ["hyperparameters.batch_size=512", "hyperparameters.max_grad_norm=0.05"]
    learner = new_learner(tiny("td", f"network.trunk={trunk}", *whole_batch))
    first, twin = copy.deepcopy(learner.network), copy.deepcopy(learner.network)
    optimizer = adam(twin, learner.optimizer.param_groups[0]["lr"])
    hook_calls = []
    if not is_compiled:
        learner.network.register_forward_hook(lambda *_: hook_calls.append(1))
    for _ in range(3):
        agent = value_agent(learner.checkpoint({}), learner.game, "self", {})
        played = learner._play(agent, learner._shard_size, exploration=0.1)
        indices, values, targets = played[:3]
        inputs = Bags.from_padded(indices, values).dense(twin.inputs)
        loss = torch.nn.functional.cross_entropy(twin(torch.tensor(inputs)), torch.tensor(targets))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.05)
        optimizer.step()
        assert learner._fit(played) == pytest.approx(loss.item(), rel=1e-5)
    how = "compiled code" if is_compiled else "torch, since a hook is registered on it"
    assert learner.describe_execution() == f"td's network learns in {how}."
    assert len(hook_calls) == (0 if is_compiled else 3)
    networks = (first, twin, learner.network)
    for old, theirs, ours in zip(*(one.parameters() for one in networks), strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-6, rtol=0)
        assert (ours - old).abs().max() > 1e-3
