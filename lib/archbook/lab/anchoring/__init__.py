"""Attention knockout and truthfulness probes on a Hugging Face causal model."""
