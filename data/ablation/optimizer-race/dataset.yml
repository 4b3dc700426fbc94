# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: "A race: thirteen optimisers to a loss of 3.28"
evidence: measured
scale: A small GPT in the nanoGPT speedrun; 133 runs of 13 submissions
baseline: muon
files: [runs.csv]
columns: {variant: optimizer, score: val_loss}
faster: true
labels: {score: validation loss}
caution: The submissions were tuned unequally, so this ranks them, and not the methods behind them.

claims:
  - {kind: speedup, better: true, primary: true}
  - {target: 3.28}

description: >-
  The speedrun's track for optimisers asks for the fewest steps to a validation loss of 3.28. Each submission has a
  schedule of its own. The baseline, muon, is the submission 20260610_tuned_baseline_3250.
source:
  text: The validation lines of the logs in Keller Jordan's modded-nanogpt, at commit f411b3d.
  url: https://github.com/KellerJordan/modded-nanogpt/tree/f411b3d/records/track_3_optimization/results
  licence: MIT
caveats:
  - The runs were submitted between April and June 2026, by authors who chose each schedule so as just to reach the target.
  - A step of one optimiser may cost more time than a step of another. This counts steps.
  - Some submissions are evaluated every 125 steps and others every 25 or fewer. Crossings are interpolated.
