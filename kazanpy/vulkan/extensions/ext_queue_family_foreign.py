"""Memory is the same to whoever owns it, so a foreign owner needs nothing done either."""
