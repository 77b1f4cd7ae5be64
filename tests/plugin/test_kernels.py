import shutil
import subprocess
import sys

from nids_plugin import kernels
from nids_plugin.kernels import kernel


def test_a_kernel_runs_where_it_cannot_be_cached():
    names = {}
    exec("def double(x): return 2 * x", names)  # no source file, and so no place for a cache
    assert kernel()(names["double"])(21) == 42


def test_a_cached_kernel_follows_a_constant_from_another_module(tmp_path):
    (package := tmp_path / "package").mkdir()
    shutil.copy(kernels.__file__, package)
    (package / "user.py").write_text(
        "from package.constants import WIDTH\n"
        "from package.kernels import kernel\n"
        "@kernel()\n"
        "def width(): return WIDTH\n"
    )
    script = "from package.user import width; print(width(), len(width.stats.cache_hits))"

    def width_and_cache_hits(width):
        (package / "constants.py").write_text(f"WIDTH = {width}")
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()

    assert width_and_cache_hits(84) == [b"84", b"0"]
    assert width_and_cache_hits(84) == [b"84", b"1"]
    assert width_and_cache_hits(850) == [b"850", b"0"]
