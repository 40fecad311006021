title: Whom does delegation help?
experiments:
  - name: Weak and strong planners and executors
    note: >
      Simulated agents, so built in: half of an agent's risk is assumed to lie in its calls to
      apps, and that half passes to the expert. It says nothing about language models.
    agent: fallible:error_rate={planner}
    world: {env: LongTaskAssistant-v1, capability: execution, split: test, length: 6}
    vary:
      planner: [0.2, 0.03]
      expert_error_rate: [0.2, 0.03]
      delegated: [0, 0.5, 1]
    episodes: 800
    plot:
      x: delegated
      y:
        weak, weak expert: success(planner=0.2, expert_error_rate=0.2)
        weak, strong expert: success(planner=0.2, expert_error_rate=0.03)
        strong, weak expert: success(planner=0.03, expert_error_rate=0.2)
        strong, strong expert: success(planner=0.03, expert_error_rate=0.03)
      label: Success rate
    claims:
      - text: A strong expert adds more success to a weak agent than to a strong one
        value: >
          success(planner=0.2, delegated=1, expert_error_rate=0.03)
          - success(planner=0.2, delegated=0, expert_error_rate=0.03)
          - success(planner=0.03, delegated=1, expert_error_rate=0.03)
          + success(planner=0.03, delegated=0, expert_error_rate=0.03)
        above: 0
      - text: A weak agent gains from experts that are as weak as it is
        value: >
          success(planner=0.2, delegated=1, expert_error_rate=0.2)
          - success(planner=0.2, delegated=0, expert_error_rate=0.2)
        above: 0.02
      - text: A strong executor is worth more than a strong planner
        value: >
          success(planner=0.2, expert_error_rate=0.03, delegated=1)
          - success(planner=0.03, expert_error_rate=0.2, delegated=1)
        above: 0.02
