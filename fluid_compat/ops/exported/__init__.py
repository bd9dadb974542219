"""The op types that Paddle 2.x exports hold and 1.8.5 lacks, with Paddle 2.6's results.

A type that ends in `_2x` stands for a 1.8 op whose attributes 2.x changed; loading renames it.
As everywhere in Fluid, a result that would have rank 0 has the shape [1].
"""
