# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: MoBA against full attention, from the paper
evidence: extracted
scale: five sizes from 545M to 2.1B parameters, 32k context, one run each
baseline: full
files: [curves.csv]
tables:
  laws: {files: [printed-laws.csv]}
  models: {files: [models.csv]}
labels: {moba: MoBA, full: full attention, loss: LM loss, slice: Positions}
axes: {compute: [0.02, 50], loss: [1, 6]}

claims:
  - {kind: gap, slice: 18k-20k, margin: 1, primary: true, post_hoc: true, expect: contradicted}
  - {kind: gap, margin: 1, post_hoc: true, expect: contradicted}
  - {kind: gap_trend, slice: 30k-32k, below: 0, post_hoc: true, expect: undecided}

description: >-
  Language-model loss in each of 16 ranges of position, as five model sizes are trained with MoBA and with
  full attention.
source:
  text: >-
    The curves were extracted from the vector paths of Figure 8 of the MoBA report, and are good to about 0.0001
    in loss. The laws and model shapes are transcribed from its Tables 3 and 1. The report's separate experiment
    at 8k context is not included.
  url: https://arxiv.org/abs/2502.13189
  licence: the report's repository is under the MIT licence, and the report has no notice of its own
  cite: [lu2025moba]
caveats:
  - The margin of 1% is this book's, and not the report's. The page opens at 18k-20k, the panel that the book began from.
  - These are the lines that the authors drew, not their logs. The last point of each is a noisy value.
  - All 16 ranges come from the same ten runs, so they are not 16 pieces of evidence.
  - The figure does not label its curves. Sizes are assigned in order of final compute.
  - >-
    The report's compute axis gives MoBA no credit for the attention that it skips. The 6ND that we count from its
    table of shapes is somewhat above where its curves end.
  - >-
    The report does not say which points its laws were fitted to. At 10k-12k, 20k-22k and 28k-30k, the exponents
    that it prints differ from those of the lines that it draws.
provenance:
  document: MoBA_Tech_Report.pdf in MoonshotAI/MoBA
  commit: 61e456bc956c5a25fd9c84e5496b661329cb1b72
  sha256: da49d378c2d6c29b436977f6fb67dbcb7d292584e46dc9b575d94b597ddd2a80
