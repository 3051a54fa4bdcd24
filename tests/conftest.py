import signal

import pytest
from hypothesis import HealthCheck, settings
from support.api_server import ApiServer
from support.helpers import KEY

from neurarch_bench.providers.vendors import VENDORS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--full", action="store_true", help="also run tests/full, and tests marked full"
    )
    parser.addoption("--graphs", type=int, default=8000, help="random graphs to try in PyTorch")
    parser.addoption("--read-graphs", type=int, default=1500, help="to try against the Jacobian")
    parser.addoption("--sweep", type=int, default=0, help="tasks of each family to solve")
    parser.addoption("--templates", type=int, default=100, help="draws of a system design template")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "full" and not config.getoption("--full") else None


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """An empty working folder, and no way to reach a real API."""
    monkeypatch.chdir(tmp_path)
    for vendor in VENDORS.values():
        monkeypatch.delenv(f"{vendor.prefix}_API_KEY", raising=False)
        monkeypatch.delenv(f"{vendor.prefix}_MODEL", raising=False)
        monkeypatch.setenv(f"{vendor.prefix}_BASE_URL", "http://127.0.0.1:1")
    for name in ("http_proxy", "https_proxy", "no_proxy", "all_proxy", "neurarch_bench_seed"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def server(monkeypatch):
    """A loopback stand-in for every vendor, with the environment pointing at it."""
    with ApiServer() as running:
        for name, vendor in VENDORS.items():
            monkeypatch.setenv(f"{vendor.prefix}_API_KEY", KEY)
            monkeypatch.setenv(f"{vendor.prefix}_BASE_URL", running.base_url(name))
        yield running


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("neurarch_bench.runner.retry.FIRST_BACKOFF", 0.002)


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A background job inherits an ignored SIGINT, and would pass that on to the Ctrl-C tests."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
