site_name: longtask
strict: true
use_directory_urls: false
extra_css: [tables.css]
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the network.
validation:
  omitted_files: warn
  anchors: warn
hooks: [docs/hook.py]
exclude_docs: |
  hook.py
  __pycache__/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            # An env documents the keywords that it takes as **settings.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - Quick start: index.md
  - Tutorials:
      - Train an agent: tutorials/train.md
      - Rank a memory model: tutorials/memory.md
      - Measure your own env: tutorials/own-env.md
      - Measure a language model: tutorials/language-model.md
      - Test a memory system: tutorials/memory-system.md
      - Analyse your logs: tutorials/logs.md
  - The chain world:
      - LongTask: longtask.md
      - Facts and recall: recall.md
      - The whole task: whole-task.md
      - Careers: career.md
      - The optimum: optimum.md
  - The assistant world:
      - Overview: assistant.md
      - Tasks: assistant-tasks.md
      - Actions: assistant-actions.md
      - Grading: assistant-grading.md
      - Careers: assistant-careers.md
      - Natural phrasing: assistant-natural.md
      - Simulated agents and experts: assistant-agents.md
      - Extending it: assistant-extending.md
  - The ledger: ledger.md
  - Any env:
      - The contract: contract.md
      - Text envs: text-envs.md
      - Wrappers: wrappers.md
  - Agents:
      - Agents: agents.md
      - Evaluating an agent: eval.md
      - Training: training.md
      - Hyperparameters: hyperparameters.md
      - Action spaces: action-spaces.md
      - Recipes and stages: recipes.md
      - Saved models: models.md
      - Resuming a run: resuming.md
      - Workers and clusters: cluster.md
  - Language models:
      - The react agent: language-agents.md
      - Failed calls: failed-calls.md
      - Long prompts: long-prompts.md
      - Memory systems: memory-systems.md
      - Cost and budgets: cost.md
      - Your own text agent: text-agents.md
      - MCP: serve.md
      - Inspect and TRL: integrations.md
  - Measuring:
      - Reading logs and tables: logs.md
      - Analysing runs: analysis.md
      - What was at risk: at-risk.md
      - METR's public runs: metr.md
      - Measuring memory: memory.md
      - The memory table: memory-table.md
      - Measuring thought: thinking.md
      - Probing a memory system: probe.md
      - The benchmark: benchmark.md
      - Baselines: baselines.md
      - Claims as experiments: sweeps.md
      - What the numbers mean: limits.md
  - Results: results.md
  - Reference:
      - Speed: speed.md
      - Formats and compatibility: formats.md
      - Architecture: architecture.md
      - API: api.md
  - Glossary: glossary.md
