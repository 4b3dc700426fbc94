# yaml-language-server: $schema=../../dataset.schema.json
format: 1
title: Two sizes of SmolLM2, question by question
evidence: measured
scale: 135M and 362M parameters, 621 to 870 questions a set
baseline: 135M
files: [answers.csv]
columns: {variant: model, benchmark: dataset, cluster: subject, score: correct}
unit: fraction
labels:
  score: accuracy
  135M: SmolLM2-135M
  360M: SmolLM2-360M

claims:
  - {kind: gap_average, better: true, primary: true, post_hoc: true, expect: supported}
  - {kind: gap, better: true, post_hoc: true, expect: undecided}

description: >-
  SmolLM2-135M-Instruct and SmolLM2-360M-Instruct answered short factual questions in the anchoring experiment.
  These are the questions that both were asked. In PopQA, questions on one subject are a cluster; elsewhere each
  question is its own.
source:
  text: >-
    Measured with archbook lab anchoring. The table holds question ids and no text. PopQA is by Mallen, Asai, Zhong,
    Das, Khashabi and Hajishirzi, ACL 2023, arXiv:2212.10511 (MIT). TriviaQA is by Joshi, Choi, Weld and Zettlemoyer,
    ACL 2017, arXiv:1705.03551 (Apache-2.0). HotpotQA is by Yang et al., EMNLP 2018, arXiv:1809.09600 (CC BY-SA 4.0).
    NQ is by Kwiatkowski et al., TACL 2019, in the open form of Lee, Chang and Toutanova, ACL 2019 (CC BY-SA 3.0).
caveats:
  - Answers are greedy, after four worked examples in plain text, with no chat template and no passage to read.
    These scores are not comparable with published ones.
  - "Answers are rule-labelled: correct if they hold one of the set's aliases as whole words. A right answer in other
    words counts as wrong."
  - The experiment left out questions that were too long or too short for it, and a few to which a model gave no
    answer. The TriviaQA questions come from MosaicML's subsample, which is no random draw.
provenance:
  models:
    135M: HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
    360M: HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951
  rows: One for each model and question that both models have, from the items.parquet of the anchoring experiment
