# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: xLSTM against a Transformer at equal compute, from Beck et al.
evidence: measured
scale: 159 runs of 84M to 2.5B parameters, at three budgets and a context of 16,384 tokens
baseline: transformer
files: [runs.csv]
derive: {attention_flops: flops - 6 * (params - 50304 * width) * tokens}
labels: {transformer: Transformer, xlstm: xLSTM, loss: Validation loss on DCLM}

claims:
  - {kind: isoflop_gap, below: 0, primary: true, post_hoc: true, expect: supported}
  - {kind: gap_without_attention, below: 0, post_hoc: true}

description: >-
  IsoFLOP sweeps: at each budget, both architectures were trained at many sizes, on as many tokens as the budget
  allowed. xLSTM is a recurrent model whose cost per token does not grow with the context.
source:
  text: >-
    The paper's records of its runs, data/isoflop_*_ctx16384_wandb_data.pkl in its repository at commit 604bb30.
    The flops column is our count, and is within 5% of each budget: 6 (params − 50,304 width) tokens, and for the
    Transformer a further 6 layers × width × 16,384 × tokens for attention.
  url: https://github.com/NX-AI/xlstm_scaling_laws/tree/604bb30/data
  licence: none stated; these are measurements, to be cited
  cite: [beck2025xlstm]
caution: This is xLSTM, not Kimi's KDA. It is evidence on one linear-time model, at one context, from its own authors.
caveats:
  - The gap depends on the context. At a shorter one, attention costs the Transformer less.
  - Our count charges xLSTM nothing for mixing along the sequence, and FLOPs are not hours on any hardware.
  - The loss is a mean over all positions. It does not test recall of distant tokens, where a fixed state is weakest.
  - Each size has one run, at a learning rate that the authors chose by size. The eight failed runs are all xLSTMs of 1.7B parameters or more, among its 37 at the largest budget.
  - The budgets span only a factor of five, so the fitted laws say little beyond them.
