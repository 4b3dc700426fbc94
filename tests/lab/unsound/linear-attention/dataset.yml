title: Kimi Linear and MLA, pretrained at different rates
description: Part of `archbook lab linear-attention --preset gpu --recipe 1`, on one NVIDIA H200.
evidence: measured
baseline: mla
unit: percent
files: [runs.csv]
tables:
  search: {files: [search.csv]}
hold: [lr]
claims:
  - {kind: gap, slice: held-out, margin: 3}
