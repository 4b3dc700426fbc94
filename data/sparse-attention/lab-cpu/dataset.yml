format: 1
title: "MoBA against full attention, in small models"
evidence: measured
baseline: full
description: "Byte-level language models at 5 sizes, with 3 seeds each. MoBA attends to 3 blocks of 32 bytes, and so skips 81% of the keys at the last position. The local-only arm sees its own block alone, and shows whether losing the distant context does harm that this experiment can detect. At each size and seed, all arms start from the same weights, read the same bytes in the same order and take the learning rate that a search found best for full attention. The loss is in nats a byte, on files that are held out of training and of that search."
scale: "14.3k to 99.6k parameters, trained on 1.84M to 3.07M bytes in a context of 512"
caveats:
  - "These are very small models. The result is evidence about models of this size only."
  - "In the first 96 positions MoBA skips nothing. A gap there comes from what the models learnt, and not from what they can see."
  - "The tokens are bytes, so the context holds far less text than as many word pieces would."
  - "The transformer and its learning rates were tuned on full attention alone, which may favour it."
  - "Every arm has a causal convolution of 4 taps before each attention and feed-forward, so even the local-only arm sees a few bytes beyond its block."
labels:
  full: "full attention"
  moba: MoBA
  slice: Positions
  local: "local-only attention"
files:
  - runs.csv
tables:
  models:
    files:
      - models.csv
  search:
    files:
      - search.csv
hold:
  - lr
  - batch
  - train_steps
control:
  - "0-96"
claims:
  - kind: gap
    variant: moba
    margin: 1.0
    slice: "384-512"
    primary: true
  - kind: gap
    variant: moba
    margin: 1.0
  - kind: gap
    variant: local
    slice: "384-512"
    above: 1.0
source:
  text: "Trained by archbook's lab on the source of the Python 3.11.7 standard library, using AMD EPYC, 1 of 2 threads."
reproduce: "archbook lab sparse-attention --preset cpu --recipe 2"
provenance:
  preset: cpu
  recipe: 2
  hardware: "AMD EPYC, 1 of 2 threads"
  software: "Python 3.11.7, torch 2.13.0+cpu"
  precision: float32
  optimiser: "AdamW (betas 0.9 and 0.95, weight decay 0.1 on matrices), gradients clipped at 1, 10% warm-up, cosine decay to zero"
  settings:
    sizes:
      - [2, 24, 900]
      - [2, 32, 1000]
      - [2, 40, 1100]
      - [2, 48, 1250]
      - [2, 64, 1500]
    head_size: 32
    context: 512
    block_size: 32
    batch: 4
    learning_rates: [0.008, 0.016, 0.032]
    seeds: 3
    held_out_windows: 256
    evaluations: 3
    position_ranges: 16
    slice_ends: [3, 8, 12, 16]
    top_k: 3
    controlled: true
  text:
    name: "the source of the Python 3.11.7 standard library"
    sha256: "642efba8321774ad859954600f296e980555c18dfaa5f8646d1a0d95f1578510"
    training: "607 files, 10,393,253 bytes"
    tuning: "61 files, 827,716 bytes"
    validation: "61 files, 897,537 bytes"
