import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets that the project may not ship."""
    folder = os.environ.get("SVMOPT_DATA")
    if not folder:
        pytest.skip("SVMOPT_DATA is not set")
    return Path(folder).resolve()
