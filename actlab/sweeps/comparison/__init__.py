"""Compare activations over several tables."""
