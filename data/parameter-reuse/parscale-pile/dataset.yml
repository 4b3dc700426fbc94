# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Parallel streams on the Pile, from ParScale
evidence: measured
scale: 24 models of 0.5B to 4.4B parameters, one run each
baseline: 1x
files: [models.csv]
columns: {variant: "{P}x", reuse: P}
labels: {1x: plain models, 2x: 2 streams, 4x: 4 streams, 8x: 8 streams, loss: Loss on the Pile}

claims:
  - {kind: gap_stored, below: 0, primary: true, post_hoc: true, expect: supported}
  - {kind: gap_unrolled, variant: 2x, above: 0, post_hoc: true, expect: supported}
  - {kind: worth_per_flop, variant: 4x, slice: 1.58B, below: 1, post_hoc: true, expect: supported}
  - {kind: worth_per_flop, variant: 8x, slice: 1.6B, below: 1, post_hoc: true, expect: supported}

description: >-
  Language models that pass each input through the same weights in P parallel streams, each with a small learned
  transformation of its own, and blend the outputs. That is P times the computing, for under 2% more parameters.
source:
  text: The losses and non-embedding parameter counts in parametric_fit.py, in the paper's repository at commit cd6acb4.
  url: https://github.com/QwenLM/ParScale/blob/cd6acb4/parametric_fit.py
  licence: none stated; these are measurements, to be cited
  cite: [chen2025parscale]
caveats:
  - The weights are reused side by side, not in depth as in a looped model.
  - The unrolled count is P times the stored one. It is of computing per token; the source's table gives no token counts.
  - Each model has one run, so noise is judged from how far the models lie from a smooth curve.
  - The largest plain model has 4.4B parameters. A reuse model that beats it has no measured match.
