"""`maskable_ppo` plus one term in the loss: the KL divergence from a moving average of the policy.

gravity train quickstart algorithm=examples.magnet_ppo:Magnet hyperparameters.kl_coef=0.05
"""

from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import gravity_training


class Magnet(gravity_training.MaskablePPO):
    def __init__(self, *args, kl_coef: float = 0.1, **kwargs):
        super().__init__(*args, **kwargs)
        self.kl_coef = kl_coef
        self.average = AveragedModel(self.policy.network, multi_avg_fn=get_ema_multi_avg_fn(0.9))
        self.average.requires_grad_(False)

    def train(self):
        self.average.update_parameters(self.policy.network)
        super().train()

    def loss(self, batch, logits, values):
        legal = batch.action_masks.bool()
        average_logits = self.average(batch.observations, legal)[0].masked_fill(~legal, -1e9)
        log_probs = logits.log_softmax(dim=1)
        kl = (log_probs.exp() * (log_probs - average_logits.log_softmax(dim=1))).sum(dim=1).mean()
        self.logger.record("train/kl_to_average", kl.item())
        return super().loss(batch, logits, values) + self.kl_coef * kl
