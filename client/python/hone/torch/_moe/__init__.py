"""A whole layer of experts.

function     `hone.moe`
experts      a layer's weights and words, checked against a call
op           runs a call, in eager code and as `hone::moe` in a graph
one_by_one   the same result by PyTorch's ops, where there is no kernel
modules      finds the experts in a module of `transformers`
activation   the text of an activation that is given as Python code
"""
