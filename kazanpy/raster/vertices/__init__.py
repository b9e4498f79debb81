"""From a draw's indices to shaded vertices."""
