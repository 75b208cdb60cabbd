"""Kramer's nonlinear PCA."""
