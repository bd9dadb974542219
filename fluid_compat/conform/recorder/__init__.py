"""What runs beside real Paddle: Python 3.7, with nothing but Paddle and NumPy.

It imports nothing from the rest of fluid_compat. Our own run shares `launch`.
"""

VERSION = 1
# Ends the name of a site in a trace that holds the gradients that an op was given.
SEEDS = ":seeds"
