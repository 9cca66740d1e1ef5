description: MAPPO on MPE's three hunters and one prey, with a policy for each side (needs the mpe extra).

env:
  name: pettingzoo:mpe/simple_tag-v4
  num_worlds: 32

MARL:
  algorithm: mappo
  training: true  # false evaluates the best checkpoint
  mappo:
    hidden_dims: [256, 128, 64]
    share_trunk: true
    critic_hidden_dims: [32]
    use_centralized_critic: false  # each agent already sees all the others
    gamma: 0.93
    gae_lambda: 0.3
    n_steps: 2400  # of each team
    ppo_epochs: 3
    batch_size: 1200
    optimiser: muon
    learning_rate_actor: 0.01
    entropy_coef: 0.15  # the prey learns little from hunters that always do the same

training:
  total_timesteps: 1500000
  eval_freq: 500000

evaluation:
  validation_episodes: 100
  prefer_later: 20
  episodes: 300
