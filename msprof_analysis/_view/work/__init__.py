"""The FLOPs and bytes of kernels, and the cores that do them. See docs/analysis.md#roofline."""
