# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Deduplicating the Pile, in Pythia
evidence: measured
scale: Eight sizes from 70M to 12B parameters, one run on each corpus
baseline: standard
files: [scores.csv]
columns: {variant: corpus, benchmark: task, score: acc}
unit: fraction
pair: size
labels:
  score: accuracy
  standard: the standard Pile
  deduped: the deduplicated Pile
  lambada_openai: LAMBADA
  piqa: PIQA
  winogrande: WinoGrande
  wsc: WSC
  arc_easy: ARC-Easy
  arc_challenge: ARC-Challenge
  sciq: SciQ
  logiqa: LogiQA

claims:
  - {kind: gap_average, better: true, primary: true, post_hoc: true, expect: undecided}
  - {kind: gap_average, margin: 1, post_hoc: true, expect: supported}
  - {kind: gap, slice: lambada_openai, better: true, post_hoc: true, expect: supported}

description: >-
  Zero-shot accuracy on eight tasks at the last checkpoint, step 143,000. Each size was trained once on each corpus,
  so the sizes are the pairs.
source:
  text: EleutherAI's evaluations of the Pythia suite, from its repository at commit a19eecb.
  url: https://github.com/EleutherAI/pythia/tree/a19eecb/evals/pythia-v1
  licence: Apache-2.0
caveats:
  - The gap is a mean over the eight sizes, and its interval includes any real difference between them.
  - The standard 1B model is the run called 1b-bf16.
  - LAMBADA was picked out after seeing the data, as the task with the clearest gap.
