import time

import pytest
from language.endpoint import endpoint, hasty


@pytest.fixture(autouse=True)
def no_real_endpoint(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.fixture
def server():
    pytest.importorskip("openai")
    with endpoint(hasty) as running:
        yield running
