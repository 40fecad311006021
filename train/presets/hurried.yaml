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
  - name: check
    steps: 2_000_000
    mixture:
      # An agent that dry-runs every step makes no mistake to verify, and never finds that quicker
      # way. Here a request would expire during a dry run.
      - {requests_per_minute: 0.3, request_seconds: 60, asks: 0}
      - {requests_per_minute: 0.3, request_seconds: 60, asks: 0}
      # One that only verifies never tries a dry run again. Here it pays, at traps that can't be undone.
      - {kinds: 32, trap_kinds: 8, irreversible_share: 0.7, asks: 0}
    lengths: [0.03125, 0.5]
    batch_size: 1024
    learning_rate: [0.003, 0.002]
    ent_coef: [0.05, 0.03]
    gamma: [0.99, 0.997]
    gae_lambda: [0.9, 0.93]
    greedy: 0
    action_cost: 0.0005

  - name: finish in time
    steps: 7_500_000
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
