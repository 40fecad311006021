# The preset `hurried`, for a chain env that leaves no time for every precaution.
# To change it, edit a copy and give that to `longtask train --recipe`.
algo: fast-ppo
env: LongTaskNines-v0

critic_layers: [64, 32]
n_envs: 512
n_steps: 32
batch_size: 2048
n_epochs: 1
checkpoint_share: 0.25

stages:
  # Much as in the default preset, it learns to think, verify and dry-run. It must be short of time
  # here too: an agent that dry-runs every step makes no mistake to verify, and never learns to.
  - name: take care
    steps: 3_500_000
    mixture:
      - {}
      - {kinds: 32, trap_kinds: 4, irreversible_share: 0.7, blind_share: 0.2}
    lengths: [0.0625, 2]
    n_steps: 64
    learning_rate: [0.003, 0.0015]
    ent_coef: [0.04, 0.02]
    gamma: [0.995, 0.9984]
    gae_lambda: [0.9, 0.95]
    greedy: 0
    action_cost: 0.0005

  - name: finish in time
    steps: 20_000_000  # It learns slowly which precautions to drop.
    mixture:
      # Paid by the step, running out of time just before the end would cost almost nothing.
      - {reward: success}
      - {reward: success}
      - {}
      # A dry run pays only at a trap that can't be undone. Here those are common.
      - {kinds: 32, trap_kinds: 4, irreversible_share: 0.4}
    lengths: [0.375, 1.5]
    learning_rate: [0.003, 0]
    ent_coef: [0.02, -0.005]
    gamma: [0.999, 0.9995]
    gae_lambda: [0.93, 0.96]
    greedy: [-0.2, 0.5]
    action_cost: 0.0002
