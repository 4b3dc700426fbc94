format: 1
title: "MoBA against full attention, in small models"
evidence: measured
baseline: full
description: "Byte-level language models at 5 sizes, with 2 seeds each. MoBA attends to 3 blocks of 256 bytes, and so skips 81% of the keys at the last position. At each size and seed, both attentions start from the same weights, read the same bytes in the same order and get the same search for a learning rate. The loss is in nats a byte, on files that are held out of training and of that search."
scale: "98.6k to 2.66M parameters, trained on 13.1M to 29.5M bytes in a context of 4,096"
caution: "The gap is about as large where MoBA skips nothing, so it reflects these short runs' training, and need not hold at scale."
caveats:
  - "Written after the run: MoBA's lead is about as large where it skips nothing, so it comes from training, which stops far from convergence, and not from what is attended to when the loss is measured. On the same GPU, MoBA's outputs and gradients matched a causal dense mask in the tests."
  - "These are very small models. The result is evidence about models of this size only."
  - "The runs are short, and queries and keys are normalised with no learnt scale, which limits how sharply a head can pick one key from many. Both may favour the attention that has fewer keys, so a lead for MoBA here need not hold with longer training or in another transformer."
  - "In the first 768 positions MoBA skips nothing. A gap there comes from what the models learnt, and not from what they can see."
  - "The tokens are bytes, so the context holds far less text than as many word pieces would."
  - "The longest runs read the training text 3.4 times over."
  - "For 8 of the 10 models, the best learning rate was at an end of the 3 tried, so a wider search might lower their loss."
labels:
  full: "full attention"
  moba: MoBA
  slice: Positions
files:
  - runs.csv
tables:
  models:
    files:
      - models.csv
claims:
  - kind: gap
    slice: "3584-4096"
    margin: 1.0
    primary: true
  - kind: gap
    margin: 1.0
source:
  text: "Trained by archbook's lab on the source of the Python 3.12.3 standard library, using one NVIDIA H200."
reproduce: "archbook lab sparse-attention --preset gpu --recipe 1"
provenance:
  preset: gpu
  hardware: "one NVIDIA H200"
  software: "Python 3.12.3, torch 2.11.0+cu130"
  precision: "bfloat16, with float32 weights"
  optimiser: "AdamW (betas 0.9 and 0.95, weight decay 0.1 on matrices), gradients clipped at 1, 10% warm-up, cosine decay to zero"
  settings:
    sizes:
      - [2, 64, 800]
      - [3, 96, 1000]
      - [4, 128, 1200]
      - [5, 160, 1500]
      - [6, 192, 1800]
    head_size: 32
    context: 4096
    block_size: 256
    batch: 4
    learning_rates: [0.004, 0.008, 0.016]
    seeds: 2
    held_out_windows: 256
    evaluations: 8
    position_ranges: 8
    top_k: 3
  text:
    name: "the source of the Python 3.12.3 standard library"
    sha256: "36804b3c39a5e8b5fe5a617c3a0eebfed1f28220dd77046cfe0a6c07622864b8"
    training: "425 files, 8,784,653 bytes"
    tuning: "43 files, 622,180 bytes"
    validation: "43 files, 755,241 bytes"
