"""`fleet`, for a job of one process."""
