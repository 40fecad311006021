# The preset `whole-task`: one network learns to remember, and then to think, check and keep up.
# To change it, edit a copy and give that to `longtask train --recipe`.
algo: fast-ppo
env: LongTaskFull-v0

layers: [64, 64]
critic_layers: [32, 32]
features: [leader, lead]
n_steps: 32
n_epochs: 1
checkpoint_share: 0.25

stages:
  - name: remember
    steps: 700_000
    practice: true
    mixture:
      - {trap_kinds: 0}
      - {trap_kinds: 0, clarity: 1}
    lengths: 1
    n_envs: 128
    batch_size: 512
    learning_rate: [0.006, 0.002]
    ent_coef: [0.45, 0.35]
    gamma: 0
    gae_lambda: 0
    greedy: 0
    reward_scale: 10
    action_cost: 0

  - name: whole task
    steps: 5_000_000
    actor_scale: 0.5
    mixture:
      - {blind_share: 0.1}
      - {kinds: 32, trap_kinds: 4, irreversible_share: 0.7, blind_share: 0.2}
    lengths: [0.125, 2]
    n_envs: 512
    batch_size: 2048
    learning_rate: [0.003, 0]
    ent_coef: [0.04, -0.005]
    gamma: [0.995, 0.9993]
    gae_lambda: [0.9, 0.972]
    greedy: [-0.5, 0.5]
    action_cost: 0.0005
