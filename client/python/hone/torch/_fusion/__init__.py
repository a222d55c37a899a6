"""The pass that turns each product of a compiled graph, and the nodes after it, into one op.

It runs only at compile time. `hone.torch._fused` is that op.

    attention  makes products of a decoding step's attention
    patches    makes a product of the convolution that cuts an image into patches
    products   which nodes are products that hone takes, and how their operands lie
    copies     what Inductor should write just once
    residuals  keeps the sum that products add to in f32
    norms      moves a norm's row scale from before a product to after it
    softmax    has a product leave the maxima and sums that a softmax of its rows needs
    region     follows a product's result through views, pointwise nodes and reductions
    layouts    who relies on how a value lies in memory
    cut        decides where the epilogue ends and Inductor's kernels take over
    epilogue   writes what was kept as an epilogue's text
    rewrite    puts the op in the graph
    overlap    proves which weights may be read early
"""
