"""Subcommands. Each has `configure(parser)` and `main(arguments)`; its docstring is its help."""
