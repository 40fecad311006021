title: Does training stretch every horizon alike, at a steady pace?
experiments:
  - name: PPO's horizons over training
    note: >
      A finding about PPO in this world. Training steps stand in for METR's release dates, so it
      says nothing about progress between models.
    agent: ppo
    train: {steps: 2_100_000, checkpoints: 8, length: 64}
    world: {length: 256}
    vary:
      seed: [0, 1, 2]
    episodes: 2000
    plot:
      x: checkpoint
      y:
        T50, seed 0: horizon(0.5, seed=0)
        T80, seed 0: horizon(0.8, seed=0)
        T50, seed 1: horizon(0.5, seed=1)
        T80, seed 1: horizon(0.8, seed=1)
        T50, seed 2: horizon(0.5, seed=2)
        T80, seed 2: horizon(0.8, seed=2)
      log: y
      label: Horizon (steps)
    claims:
      - text: Training doubles T50 at least twice
        value: log(horizon(0.5, checkpoint=8) / horizon(0.5, checkpoint=1)) / log(2)
        above: 2
        each: seed
      - text: T80 and T50 stretch by the same factor
        value: >
          horizon(0.8, checkpoint=8) / horizon(0.8, checkpoint=1)
          / (horizon(0.5, checkpoint=8) / horizon(0.5, checkpoint=1))
        above: 0.75
        below: 1.33
        each: seed
      - text: T50 doubles as often late as early
        value: >
          log(horizon(0.5, checkpoint=8) / horizon(0.5, checkpoint=5))
          / log(horizon(0.5, checkpoint=4) / horizon(0.5, checkpoint=1))
        above: 0.67
        below: 1.5
        each: seed
