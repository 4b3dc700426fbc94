# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Finishing MoBA's training with full attention, from the paper
evidence: extracted
scale: 1.5B parameters, 30B tokens, 32k context, one run each
baseline: full
files: [losses.csv]
columns: {score: loss}
unit: nats
labels: {full: full attention, moba: MoBA throughout, hybrid: MoBA and then full attention, score: loss at the last positions}

description: >-
  Loss on the last 2,048 positions of the context, with 3 blocks of 2,048. The hybrid trains with MoBA for nine tenths of
  its tokens, and with full attention for the rest.
source:
  text: The last point of each curve was extracted from the vector paths of Figure 5a of the MoBA report, to about 0.0001.
  url: https://arxiv.org/abs/2502.13189
  licence: the report's repository is under the MIT licence, and the report has no notice of its own
  cite: [lu2025moba]
caveats:
  - With one run each, nothing here says how much a second run would differ.
  - The hybrid ends as a model with full attention, so it saves on training alone.
