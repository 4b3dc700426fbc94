"""Sparse attention swapped into a pretrained model, with no training."""
