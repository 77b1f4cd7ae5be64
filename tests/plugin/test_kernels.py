from nids_plugin.kernels import kernel


def test_a_kernel_runs_where_it_cannot_be_cached():
    names = {}
    exec("def double(x): return 2 * x", names)  # no source file, and so no place for a cache
    assert kernel()(names["double"])(21) == 42
