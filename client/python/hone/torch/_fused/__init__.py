"""The op that stands for a product and its epilogue in a compiled graph.

The graph holds only a description of the problem. What runs is decided at the first call of each
size, so a cached graph stays valid however the store changes.

    spec       that description
    op         what the op does, which `definition` tells PyTorch
    linear     a linear layer as that op, with no graph
    site       what it remembers for each set of sizes
    tuning     has the daemon tune a graph's problems, and times each choice against the fallback
    server     how that differs in a server
    fallback   the same product and epilogue, as Inductor compiles them
    race       the timing, and the verdicts that are kept for later runs
"""
