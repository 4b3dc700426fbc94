"""Attention knockout and truthfulness probes on a Hugging Face causal model.

`run.py` takes the steps in turn: `questions`, `prompts`, `measure` (by way of `packed`), `probes`, and
`describe` for dataset.yml. A question's "exact" tokens are its subject and content words.
"""
