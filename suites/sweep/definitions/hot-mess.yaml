title: Is failure bias or variance, and what lowers each?
experiments:
  - name: Incoherence by length
    note: >
      Scripted agents. An answer is the first mistake that stayed, so a longer task has more ways
      to be wrong: that much is built in. Traps give bias, and noisy thoughts give variance.
    vary:
      agent: [hasty, "thinker:lead=3", thinker, checker]
      length: [1, 4, 16, 64]
    episodes: 2000
    repeats: 32
    plot: {x: length, y: incoherence(), log: x, label: Incoherence (variance / error)}
    claims:
      - text: Longer tasks shift error from bias to variance
        value: incoherence(length=64) - incoherence(length=4)
        above: 0
        each: agent
      - text: So they do in the KL form, which is the paper's headline
        value: kl_incoherence(length=64) - kl_incoherence(length=4)
        above: 0
        each: agent

  - name: Ensembles
    note: >
      A scripted agent that fumbles 3 steps in 10, where thoughts have no noise, so its own
      randomness is the only variance. This ensemble votes on each action. The 1/E law is for
      averaging probabilities, which an agent that must act can't do.
    agent: ensemble:of=hasty:fumble=0.3,samples={samples},seconds=0
    world: {env: LongTaskCalm-v0, clarity: 1, length: 1}
    vary:
      samples: [1, 3, 5, 9, 15]
    episodes: 2000
    repeats: 32
    plot:
      x: samples
      y:
        variance: variance()
        variance of one, over E: variance(samples=1) / samples
        bias: bias()
      log: xy
      label: Brier error
    claims:
      - text: Nine samples cut variance
        value: variance(samples=9) / variance(samples=1)
        below: 1
      - text: They cut it to a ninth
        value: 9 * variance(samples=9) / variance(samples=1)
        above: 0.8
        below: 1.25
      - text: They cut the KL form's variance too
        value: kl_variance(samples=9) / kl_variance(samples=1)
        below: 1
      - text: They leave bias as it is
        value: bias(samples=9) / bias(samples=1)
        above: 0.8
        below: 1.25

  - name: Rollback and dry runs
    note: >
      Built into the rules, which give each remedy its own kind of mistake. Checker is thinker
      with checks and rollback, and careful is checker with dry runs.
    world: {length: 64}
    vary:
      agent: [thinker, checker, careful]
    episodes: 10000
    plot: {x: agent, y: hazard(), log: y, label: Hazard per step}
    claims:
      - text: Rollback lowers hazard
        value: hazard(agent=checker) / hazard(agent=thinker)
        below: 1
      - text: Dry runs lower it further
        value: hazard(agent=careful) / hazard(agent=checker)
        below: 1
