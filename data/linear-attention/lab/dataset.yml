format: 1
title: "Kimi Linear against MLA under RL, in small models"
evidence: measured
baseline: mla
description: "Each problem is a chain of additions, subtractions and multiplications modulo 11. Models are pretrained on worked solutions in which 20% of the steps are replaced by a random number, then trained by GRPO on 2,048 problems of 4 steps, with a reward for the right answer. There are 5 seeds an arm, and a seed covers pretraining too. Accuracy is that of one sample a problem, at temperature 1. Held-out problems appear in neither stage. The harder ones are also held out, and have 7 steps, a length seen in pretraining only."
scale: "796k to 845k parameters, pretrained on 512k solutions of at most 33 tokens, then 100 steps of RL"
caution: "The search gave the arms different learning rates, so do not put the gap down to the architectures."
caveats:
  - "Written after the run: the arms start level and differ in how fast RL improves them, under one RL learning rate that was set on the baseline, and after pretraining at different rates. Do not read the gap as a property of the architectures."
  - "These are very small models. The result is evidence about models of this size only."
  - "The gap may come from the learning rates and not from the architectures. The search chose to pretrain at 0.002 for mla and 0.004 for kimi-linear. In pilots of the baseline alone, tripling that rate left the pretraining loss as it was, but cut the gain from RL by 30% or more."
  - "RL here mostly teaches a model to stop imitating the slips in its pretraining. It says nothing of long reasoning, or of long contexts."
  - "The arms have the same depth and width, but not the same number of parameters: mla has 795,904, kimi-linear has 845,356."
  - "Each arm gets the same search for pretraining's learning rate. The task and RL's learning rate were set on the baseline alone, which may favour it."
  - "Decoding is timed in plain PyTorch on untrained weights. At short lengths it measures the overhead of many small operations, and each step copies the attention cache as it extends it."
  - "For 1 of the 2 models, the best learning rate was at an end of the 3 tried, so a wider search might lower their loss."
labels:
  mla: MLA
  kimi-linear: "Kimi Linear"
  training: "training problems"
  held-out: "held-out problems"
  harder: "harder problems"
  step: "RL step"
unit: percent
final_window: 0.2
files:
  - runs.csv
tables:
  speed:
    files:
      - speed.csv
claims:
  - kind: gap
    slice: held-out
    margin: 3.0
    primary: true
  - kind: gap
    above: 0.0
source:
  text: "Trained by archbook's lab on generated problems, using one NVIDIA H200."
reproduce: "archbook lab linear-attention --preset gpu --recipe 1"
provenance:
  preset: gpu
  hardware: "one NVIDIA H200"
  software: "Python 3.12.3, torch 2.11.0+cu130"
  precision: "bfloat16, with float32 weights"
  optimiser: "AdamW (betas 0.9 and 0.95, weight decay 0.1 on matrices), gradients clipped at 1, 10% warm-up, cosine decay to zero"
  settings:
    width: 128
    head_size: 32
    task:
      modulus: 11
      steps: 4
      harder_steps: 7
      slip_rate: 0.2
    batch: 256
    steps: 2000
    learning_rates: [0.001, 0.002, 0.004]
    rl:
      steps: 100
      prompts: 64
      samples: 8
      learning_rate: 4.0e-05
      evaluations: 10
      problems: 2048
    decoding_lengths: [1024, 4096, 16384, 65536, 262144]
    decoding_batch: 128
    layers: 4
    seeds: 5
