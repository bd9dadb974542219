"""Initializers and random numbers."""

import numpy as np

from conformance.right.toolkit import case, fresh, given, layers, require, run, same, start, value
from fluid_compat import fluid


@case
def bilinear_initializer():
    attr = fluid.ParamAttr(name="w", initializer=fluid.initializer.Bilinear())
    layers.create_parameter([2, 1, 4, 4], "float32", attr=attr)
    start()
    ramp = [0.25, 0.75, 0.75, 0.25]
    same("the filter", value("w"), [np.outer(ramp, ramp)] * 2)


@case
def randn_draws_anew():
    draws = layers.randn([4000])
    same("the correlation of two runs", np.corrcoef(run(draws), run(draws))[0, 1], 0, 0.1)


@case
def uniform_sample_range():
    draws = run(layers.Uniform(2.0, 3.0).sample([4000]))
    same("the quantile", np.quantile(draws, [0, 0.5, 1]) - 2, [0, 0.5, 1], 0.05)


@case
def multivariate_normal_divergence():
    gap, own, other = np.array([0.5, -1.0]), np.array([0.4, 0.5]), np.array([0.3, 2.0])
    first = layers.MultivariateNormalDiag(np.zeros(2, "float32"), np.diag(own).astype("float32"))
    second = layers.MultivariateNormalDiag(gap.astype("float32"), np.diag(other).astype("float32"))
    wanted = 0.5 * ((own + gap**2) / other - 1 + np.log(other / own)).sum()
    same("the divergence", run(first.kl_divergence(second)), wanted)


@case
def seeded_dropout_varies():
    def masks():
        with fresh():
            fluid.default_main_program().random_seed = 3
            first, second = (layers.dropout(given(np.ones(64)), 0.5) for _ in range(2))
            return [mask.tobytes() for _ in range(2) for mask in run(first, second)]

    require(len(set(masks())) == 4, "a mask is repeated")
    require(masks() == masks(), "the runs differ")


@case
def samples_of_several_distributions():
    means = np.array([[0.0, 100.0], [200.0, 300.0]])
    found = layers.Normal(given(means), given(np.full((2, 2), 1e-6))).sample([3])
    same("the samples", run(found), [means] * 3)
