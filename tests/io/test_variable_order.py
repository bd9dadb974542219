from fluid_compat.graph.variable_order import in_test_clone_order

# fc, batch_norm, fc and mean: the names as they were made, and as Paddle 1.8.5's clone listed them.
CREATED = """x unused fc_0.w_0 fc_0.tmp_0 fc_0.b_0 fc_0.tmp_1 fc_0.tmp_2 batch_norm_0.w_0
    batch_norm_0.b_0 batch_norm_0.w_1 batch_norm_0.w_2 batch_norm_0.tmp_0 batch_norm_0.tmp_1
    batch_norm_0.tmp_2 fc_1.w_0 fc_1.tmp_0 fc_1.b_0 fc_1.tmp_1 mean_0.tmp_0"""
LISTED = """fc_1.tmp_1 fc_0.tmp_0 batch_norm_0.tmp_0 batch_norm_0.w_1 fc_1.b_0 batch_norm_0.b_0
    batch_norm_0.w_0 fc_0.tmp_1 batch_norm_0.w_2 fc_0.tmp_2 mean_0.tmp_0 fc_0.w_0 fc_1.w_0
    batch_norm_0.tmp_1 fc_0.b_0 x batch_norm_0.tmp_2 unused fc_1.tmp_0"""


def test_a_test_clone_lists_its_variables_as_paddle_does():
    assert list(in_test_clone_order(dict.fromkeys(CREATED.split()))) == LISTED.split()
