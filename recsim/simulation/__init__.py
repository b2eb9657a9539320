"""One simulation run: recommenders, policies, audiences, metrics and the feedback loop. It does no I/O."""
