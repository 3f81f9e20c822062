"""Open reward models, by hub name or folder."""

from uarcs.verifiers.reward.loading import load_reward_model
from uarcs.verifiers.reward.model import RewardModel, Rewards

__all__ = ["RewardModel", "Rewards", "load_reward_model"]
