import pytest

from tests.support.site import serving
from tests.support.storage import new_database


@pytest.fixture(scope="module")
def database(chdb_settings):
    with new_database(chdb_settings) as client:
        yield client


@pytest.fixture(scope="module")
def site(database):
    with serving(database) as url:
        yield url
