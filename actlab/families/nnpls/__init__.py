"""NNPLS: partial least squares with a small network as each inner relation."""
