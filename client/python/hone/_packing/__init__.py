"""Converts the tensors of quantised checkpoints to hone's operands, and back. It needs PyTorch.

formats   what each format calls its tensors, and what they mean
layout    how one of those tensors holds a matrix of small numbers
operands  a quantised B as `matmul` takes it, and the matrix that it stands for
weight    `pack`, and what it returns
"""
