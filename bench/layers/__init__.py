"""Layers of real models, forward and backward, in onepass and its peers."""
