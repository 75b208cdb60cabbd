"""What every command and config shares: options, checked values, and the run folder."""
