"""All that needs PyTorch. It is imported only once one of its tensors appears, or torch.compile names onepass."""
