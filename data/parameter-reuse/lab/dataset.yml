format: 1
title: "Weight reuse against plain transformers, in small models"
evidence: measured
baseline: non-recurrent
description: "Byte-level language models that apply their whole stack of layers several times, at 4 sizes, against plain ones at those and 3 larger sizes, with 2 seeds each. For a given seed, every model reads the same bytes in the same order, and each gets the same search for a learning rate. The loss is in nats a byte, on files that are held out of training and of that search."
scale: "24.7k to 2.23M stored parameters, each model trained on 12.3M bytes in a context of 256"
caveats:
  - "These are very small models. The result is evidence about models of this size only."
  - "At equal unrolled parameters, a model that reuses its layers is deeper and narrower than the plain one, so that comparison is of shape as well as of sharing."
  - "Every model gets the same number of bytes, and none is trained to convergence."
  - "The longest runs read the training text 1.4 times over."
  - "For 15 of the 19 models, the best learning rate was at an end of the 3 tried, so a wider search might lower their loss."
labels:
  non-recurrent: "non-recurrent models"
  "2x": "2x reuse"
  "4x": "4x reuse"
  "8x": "8x reuse"
files:
  - runs.csv
tables:
  search:
    files:
      - search.csv
claims:
  - kind: gap_stored
    below: 0.0
    primary: true
  - kind: gap_unrolled
    above: 0.0
source:
  text: "Trained by archbook's lab on the source of the Python 3.12.3 standard library, using one NVIDIA H200."
reproduce: "archbook lab parameter-reuse --preset gpu"
provenance:
  preset: gpu
  hardware: "one NVIDIA H200"
  software: "Python 3.12.3, torch 2.11.0+cu130"
  precision: "bfloat16, with float32 weights"
  optimiser: "AdamW (betas 0.9 and 0.95, weight decay 0.1 on matrices), gradients clipped at 1, 10% warm-up, cosine decay to zero"
  settings:
    sizes:
      - [2, 32]
      - [2, 48]
      - [2, 64]
      - [3, 80]
    larger_sizes:
      - [4, 96]
      - [5, 128]
      - [6, 176]
    head_size: 16
    context: 256
    batch: 48
    steps: 1000
    learning_rates: [0.006, 0.016, 0.04]
    seeds: 2
    held_out_windows: 4096
    reuse: [2, 4, 8]
  text:
    name: "the source of the Python 3.12.3 standard library"
    sha256: "36804b3c39a5e8b5fe5a617c3a0eebfed1f28220dd77046cfe0a6c07622864b8"
    training: "425 files, 8,784,653 bytes"
    tuning: "43 files, 622,180 bytes"
    validation: "43 files, 755,241 bytes"
