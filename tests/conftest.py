import os
from pathlib import Path

import pytest
from hypothesis import settings

# No deadline: a kernel's first call compiles it.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("NIDS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("NIDS_DATA does not name a folder of the public data sets")
    return Path(folder)
