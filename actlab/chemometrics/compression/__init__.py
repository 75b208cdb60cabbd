"""Spectra stored as a few wavelets each."""
