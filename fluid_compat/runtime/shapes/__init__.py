"""The shape policy: which code serves a span's inputs, and what to compile next."""
