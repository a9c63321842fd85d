"""Steps and layers, from nothing but the repetition of kernels. docs/analysis.md has the limits."""
