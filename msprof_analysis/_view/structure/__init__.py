"""Steps and layers, from nothing but the repetition of kernels. docs/structure.md has the method."""
