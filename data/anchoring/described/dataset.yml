# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Llama 3, from a description of the figure
evidence: described
scale: 8B and 70B parameters, group means only
files: [readings.csv]
axes: {Llama-3-8B: [-80, 5], Llama-3-70B: [-100, 5]}

claims:
  - {kind: knockout_effect, below: 0, primary: true, expect: undecided}
  - {kind: reliance_gap, below: 0, expect: undecided}

description: >-
  Mean ΔP of Q-Anchored and A-Anchored items under attention knockout, for two models and four question sets.
source:
  text: >-
    The paper's curves could not be obtained. These are a model's approximate readings, from its written
    description of a figure that appears to be one of the paper's full results. Only the points and ranges that
    the description states are included; a series that it calls flat is entered at both ends of the axis.
  url: https://arxiv.org/abs/2601.07422
  cite: [luo2026pathways]
caveats:
  - The readings are unverified. Do not quote them as the paper's results.
  - The description ends Llama-3-8B at layer 30, the axis's last tick; the model has 32 layers.
  - The paper's own confidence bands and controls are not in the description, so they are not judged here.
