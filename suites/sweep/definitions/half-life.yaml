title: Does success fall exponentially with length?
experiments:
  - name: Success by length
    note: >
      Mostly built into the rules: steps are drawn alike, and these agents treat each alike.
      What could break it is shared within a task: its traps, its inbox and its time limit.
    vary:
      agent: [thinker, checker]
      length: [4, 8, 16, 32, 64]
    episodes: 20000
    plot: {x: length, y: success(), log: y, label: Success rate}
    claims:
      - text: Four times the length gives four times the log of success
        value: log(success(length=32)) / log(success(length=8))
        above: 3.6
        below: 4.4
        each: agent

  - name: T80 over T50
    note: Follows from a constant hazard, which gives log 0.8 / log 0.5 = 0.322.
    world: {length: 1024}
    vary:
      agent: [thinker, checker, careful]
    episodes: 10000
    plot: {x: agent, y: horizon(0.8) / horizon(0.5), label: T80 / T50}
    claims:
      - text: T80 is 0.32 of T50
        value: horizon(0.8) / horizon(0.5)
        above: 0.29
        below: 0.355
        each: agent

  - name: A mixed population
    note: >
      Arithmetic, not a finding about agents: the weaker agent's episodes end first, so later
      steps are mostly the stronger one's.
    world: {length: 128}
    vary:
      agent: [thinker, checker]
    episodes: 20000
    plot:
      x: step
      at: [1, 2, 4, 8, 16, 32, 64]
      y:
        thinker: hazard(step, 2 * step - 1, agent=thinker)
        checker: hazard(step, 2 * step - 1, agent=checker)
        both, pooled: hazard(step, 2 * step - 1, agent=all)
      log: xy
      label: Hazard per step
    claims:
      - text: One agent's hazard is the same late as early
        value: hazard(17, 64) / hazard(1, 16)
        above: 0.9
        below: 1.1
        each: agent
      - text: Pooled, hazard appears to fall
        value: hazard(17, 64, agent=all) / hazard(1, 16, agent=all)
        below: 0.9
