import os
import socket
from pathlib import Path

import pytest

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def no_other_host(monkeypatch, tmp_path):
    """Refuse to look up or reach any host but this one, and fail a test that tried."""
    tried = []

    def guarded(original, host_of):
        def call(*arguments, **keywords):
            if (host := host_of(*arguments)) not in ("127.0.0.1", "localhost", None):
                tried.append(host)
                raise OSError(f"a test may not contact {host}")
            return original(*arguments, **keywords)

        return call

    def host_in(_, address):
        return address[0] if isinstance(address, tuple) else None

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda host, *_: host))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, host_in))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.syspath_prepend(Path(__file__).parents[2])  # For the examples.
    monkeypatch.chdir(tmp_path)
    yield
    assert not tried
