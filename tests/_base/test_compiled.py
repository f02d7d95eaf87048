import os
import subprocess
import sys

import numba

from geojax._base.compiled import kernel


def doubled(number):
    return 2 * number


def test_a_kernel_in_a_read_only_folder_is_kept_in_the_cache(empty_cache, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not bind root
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    first, second = kernel(doubled), kernel(doubled)
    assert first(4) == second(4) == 8
    assert list(empty_cache.glob("kernels/*/*.nbc")) and second.decorated.stats.cache_hits
    assert not numba.config.CACHE_DIR


def test_opening_the_web_app_does_not_import_numba():
    code = "import sys, geojax.app.server.running; assert 'numba' not in sys.modules"
    subprocess.check_call([sys.executable, "-c", code])
