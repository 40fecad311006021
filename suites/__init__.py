"""Fixed protocols made of many runs: the benchmark, sweeps and the memory table."""
