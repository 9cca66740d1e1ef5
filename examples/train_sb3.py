"""Train Stable-Baselines3's PPO at the intersection, and test it. It needs the `sb3` extra.

python examples/train_sb3.py
"""

from stable_baselines3 import PPO

from opencda_marl.envs import IntersectionVecEnv


def train(timesteps=4_000_000, seed=0):
    env = IntersectionVecEnv(num_envs=256)
    settings = {"n_steps": 32, "batch_size": 1024, "n_epochs": 4, "gamma": 0.95}
    model = PPO("MlpPolicy", env, learning_rate=lambda left: 1e-3 * left, seed=seed, **settings)
    return env, model.learn(timesteps)


if __name__ == "__main__":
    env, model = train()
    result = env.evaluate(model)
    print(f"Success {result['success_rate']:.2%}, mean delay {result['mean_delay_s']:.2f} s")
