import gc
import os

# Tests neither read nor fill the user's compile cache.
os.environ["FLUID_COMPAT_CACHE"] = "off"
# JAX's caches grow to millions of objects here, and each full collection walks them all.
gc.set_threshold(100_000, 20, 100)
