"""Ablation: whether a change is better, on any metric."""
