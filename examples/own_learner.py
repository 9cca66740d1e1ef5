"""A learner of your own: MAPPO that learns more from bad surprises than from good ones."""

import torch

from opencda_marl.core.marl.algorithms.mappo import MAPPO


class Cautious(MAPPO):
    class Settings(MAPPO.Settings):
        caution: float = 1.5  # the factor on a negative advantage

    def prepare(self, rows):
        rollout, report = super().prepare(rows)
        advantage = rollout.advantage
        advantage = torch.where(advantage < 0, self.settings.caution * advantage, advantage)
        crashes = self.terms_of(rows)["collision"].sum()
        return rollout._replace(advantage=advantage), report | {"crashes": crashes}
