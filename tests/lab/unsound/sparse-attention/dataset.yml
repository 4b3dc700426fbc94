title: MoBA against a baseline that is bad at attending nearby
description: Final points of `archbook lab sparse-attention --preset gpu --recipe 1`, on one NVIDIA H200.
evidence: measured
baseline: full
files: [runs.csv]
tables:
  search: {files: [search.csv]}
control: [0-512]
claims:
  - {kind: gap, slice: 3584-4096, margin: 1}
