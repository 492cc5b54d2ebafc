import os
import pathlib

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets: $CSHIFT_DATA, or ../shared/data beside the checkout."""
    default = pathlib.Path(__file__).parents[2] / "shared" / "data"
    folder = pathlib.Path(os.environ.get("CSHIFT_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the real data sets; set CSHIFT_DATA to their folder")
    return folder
