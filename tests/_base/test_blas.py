from threadpoolctl import threadpool_info, threadpool_limits

from geojax._base.blas import one_blas_thread


def threads():
    return {i["num_threads"] for i in threadpool_info() if "scipy_openblas" in i["filepath"]}


def test_the_last_caller_to_finish_restores_the_threads():
    first, second = one_blas_thread(), one_blas_thread()
    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        before = threads()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
