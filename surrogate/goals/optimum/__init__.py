"""The best design: `goal` is the way in, and `search` has the strategy."""
