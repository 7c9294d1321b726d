"""One module per suite. Each has a function `run(bench: Bench) -> None` that prints its tables."""
