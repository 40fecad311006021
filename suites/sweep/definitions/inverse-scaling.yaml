title: Does thinking longer lose under time pressure?
experiments:
  - name: Thinking while requests expire
    note: >
      Scripted agents. That thought costs time is a rule; which agent wins at which latency is
      measured. Latency 0 is instant mode.
    agent: thinker:lead={lead}
    world: {env: LongTaskRealtime-v0, length: 8}
    vary:
      lead: [3, 12]
      latency: [0, 2, 5, 10, 20]
    episodes: 10000
    plot: {x: latency, y: success(), log: y, label: Success rate}
    claims:
      - text: The longer thinker wins in instant mode
        value: success(lead=12, latency=0) / success(lead=3, latency=0)
        above: 1
      - text: It loses when each decision takes 10 seconds
        value: success(lead=12, latency=10) / success(lead=3, latency=10)
        below: 1

  - name: Budget curves
    note: >
      Built into the rules: a mistake that no check saw can't be bought back with time. The time
      allowed is 276 minutes.
    world: {length: 32}
    vary:
      agent: ["thinker:lead=3", thinker, checker, careful]
    episodes: 10000
    plot:
      x: minutes
      at: [25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 275]
      y: solved(minutes)
      label: Share solved within the budget
    claims:
      - text: The last quarter of the time allowed solves almost nothing more
        value: solved(276) - solved(207)
        below: 0.02
        each: agent
      - text: The best of them levels off short of solving everything
        value: solved(276, agent=careful)
        below: 0.99
