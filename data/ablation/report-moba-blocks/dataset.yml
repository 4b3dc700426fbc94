# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: The size of MoBA's blocks, from the paper
evidence: extracted
scale: 1.5B parameters, 32k context, one run each
baseline: full
files: [losses.csv]
columns: {score: loss}
unit: nats
labels:
  full: full attention
  blocks-4096: 2 blocks of 4,096
  blocks-2048: 4 blocks of 2,048
  blocks-1024: 8 blocks of 1,024
  blocks-512: 16 blocks of 512
  blocks-256: 32 blocks of 256

description: >-
  Language-model loss when MoBA reads the same quarter of its context in fewer, larger blocks or in more, smaller ones.
source:
  text: The points were extracted from the vector paths of Figure 4 of the MoBA report, and are good to about 0.00001.
  url: https://arxiv.org/abs/2502.13189
  licence: the report's repository is under the MIT licence, and the report has no notice of its own
  cite: [lu2025moba]
caveats:
  - With one run each, nothing here says how much a second run would differ.
