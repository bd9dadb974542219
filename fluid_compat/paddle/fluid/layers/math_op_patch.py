"""Where Paddle gave Variables their arithmetic."""


def monkey_patch_variable() -> None:
    """Has no effect: a Variable always has its operators."""
