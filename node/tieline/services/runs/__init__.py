"""Where mail meets a run: which ask starts one, and how its answer is held for its commits."""
