"""The back end: from a graph, by way of LLVM's text, to machine code."""
