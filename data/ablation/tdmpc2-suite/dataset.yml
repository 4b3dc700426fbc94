# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: "A suite: TD-MPC2 on 39 control tasks"
evidence: measured
scale: Three agents on 39 DeepMind Control tasks, three seeds each, after a million steps
baseline: tdmpc
files: [returns.csv]
columns: {variant: agent, benchmark: task, score: reward}
higher_is_better: true
separate_runs: true
labels: {score: return, tdmpc: TD-MPC, tdmpc2: TD-MPC2, sac: SAC}

claims:
  - {kind: gap_average, better: true, primary: true}
  - {kind: gap_iqm, better: true}
  - {kind: improvement_probability, better: true}

description: >-
  Each agent was trained on each task by itself, so every row is a run of its own. A return is at most 1,000 on every
  task, and so the tasks are not normalised.
source:
  text: The results in the TD-MPC2 repository at commit e9f5932, at step 1,000,000.
  url: https://github.com/nicklashansen/tdmpc2/tree/e9f5932/results
  licence: MIT
  cite: [hansen2024tdmpc2]
caveats:
  - The claims are ours. They are about one step of these tasks, and the paper also compares whole curves and other suites.
  - All three agents' results are those that TD-MPC2's authors published.
  - In 8 of TD-MPC's tasks the source has a seed twice, and the later row is kept.
