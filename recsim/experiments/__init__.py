"""Many runs: sweeps, their cache and cost estimate, parallel execution, and aggregation of their results."""
