import os

# Tests neither read nor fill the user's compile cache.
os.environ["FLUID_COMPAT_CACHE"] = "off"
