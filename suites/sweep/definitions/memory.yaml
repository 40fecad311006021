title: Do independent tasks hide what a career reveals?
experiments:
  - name: One agent with and without memory
    note: >
      Scripted agents, in a world built so that only memory avoids its trap. The control draws a
      new workplace for each task, which makes the tasks independent.
    world: {env: LongTaskCareer-v0}
    vary:
      agent: [rememberer, amnesiac]
      control: [false, true]
    episodes: 10000
    plot: {x: position, y: hazard(), label: Hazard per step}
    claims:
      - text: On independent tasks, the two have the same hazard
        value: hazard(agent=rememberer, control=true) / hazard(agent=amnesiac, control=true)
        above: 0.9
        below: 1.1
      - text: Over a career, the rememberer's is under half
        value: hazard(agent=rememberer, control=false) / hazard(agent=amnesiac, control=false)
        below: 0.5
      - text: On a career's last task, it is under a tenth
        value: >
          hazard(agent=rememberer, control=false, position=7)
          / hazard(agent=amnesiac, control=false, position=7)
        below: 0.1
