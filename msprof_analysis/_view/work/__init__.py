"""The FLOPs and bytes of kernels, and the cores that do them. docs/roofline.md has the rules."""
