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
  # An agent that forgets is dead within a few steps, whatever else it does. So memory comes first,
  # in practice, where each right step pays at once and a mistake doesn't end the task.
  - name: remember
    steps: 2_000_000  # A slow seed needs over a million, and the next stage won't finish the job.
    practice: true
    mixture:
      - {trap_kinds: 0}  # Its observations are like those of the next stage.
      - {trap_kinds: 0, clarity: 1}  # Only memory can fail.
      - {trap_kinds: 0, clarity: 1, facts: 4, age: [1, 4], updates: 0}  # An easy way in.
    lengths: 1
    n_envs: 256
    batch_size: 1024
    learning_rate: [0.008, 0.003]
    ent_coef: [0.4, 0.3]  # With less, a model settles on the last option shown.
    gamma: 0  # Later rewards would be only noise.
    gae_lambda: 0
    greedy: 0
    reward_scale: 10
    action_cost: 0

  - name: whole task
    steps: 4_000_000
    actor_scale: 0.5  # So far it has only done steps. It must try the other actions again.
    mixture:
      # Thought before a step that can be checked pays only in a blind spot.
      - {blind_share: 0.1}
      # A dry run pays only at a trap that can't be undone.
      - {kinds: 32, trap_kinds: 4, irreversible_share: 0.7, blind_share: 0.2}
    lengths: [0.125, 2]  # Short tasks teach how to end one, and long ones make care pay.
    n_envs: 512
    batch_size: 2048
    learning_rate: [0.003, 0]
    ent_coef: [0.04, -0.005]
    gamma: [0.995, 0.9993]
    gae_lambda: [0.9, 0.972]
    greedy: [-0.2, 0.5]  # Played greedily, it could think for ever. These envs make that cost.
    action_cost: 0.0005
