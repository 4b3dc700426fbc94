# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Three corpora, from Gadre et al.
evidence: measured
scale: 104 models from 11M to 6.9B parameters, at 5 to 640 tokens a parameter, one run each
baseline: c4_original
files: [models.csv]
columns: {variant: dataset, loss: loss_c4_val}
labels: {c4_original: C4, rpj: RedPajama, rw_original: RefinedWeb, loss: Loss on C4}

claims:
  - {kind: gap, above: 0, primary: true, post_hoc: true}

description: >-
  Transformers trained on C4, RedPajama or RefinedWeb. Four small sizes were trained at up to eight token budgets
  each, and 1.4B and 6.9B models at one or two.
source:
  text: The paper's records of its models, exp_data/models in its repository at commit a003c49.
  url: https://github.com/mlfoundations/scaling/tree/a003c49/exp_data/models
  licence: MIT
  cite: [gadre2024overtraining]
caution: Every loss is measured on C4's validation set, which favours training on C4. It does not rank the corpora.
caveats:
  - Parameters include the embeddings, which are about half of the smallest model.
  - The paper fits a law with one exponent for both terms, to a few chosen runs. Its coefficients are not these.
