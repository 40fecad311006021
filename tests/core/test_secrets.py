"""A secret in a setting is blanked, and an ordinary setting is left as it is."""

import pytest

from longtask.core import secrets
from longtask.core.secrets import blank, holds_blank, redact

KEY = "Zx81kQp0vT3m"


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_given", {})


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (f"mine:Agent:api_key={KEY}", "mine:Agent:api_key=[api_key]"),
        (f"mine:Agent:a=1,apiKey='{KEY}',b=2,3", "mine:Agent:a=1,apiKey=[apiKey],b=2,3"),
        (f"ensemble:of=mine:Agent:token={KEY}", "ensemble:of=mine:Agent:token=[token]"),
        (f"mine:Agent:pat={KEY}", "mine:Agent:pat=[pat]"),
        (f"repo=https://{KEY}{KEY}@host/x", "repo=https://[password]@host/x"),
        (f"react:url=https://me:{KEY}@host/v1", "react:url=https://me:[password]@host/v1"),
        (f"url=https://host/v1?key={KEY}&v=2", "url=https://host/v1?key=[key]&v=2"),
        (f'headers={{"X-Api-Key": "{KEY}"}}', 'headers={"X-Api-Key": "[X-Api-Key]"}'),
        (f"header=Bearer {KEY}", "header=Bearer [key]"),
        ({"db": {"password": KEY, "port": 1}}, {"db": {"password": "[password]", "port": 1}}),
        ({"api_keys": [KEY]}, {"api_keys": ["[api_keys]"]}),
    ],
)
def test_a_secret_is_blanked_in_settings_and_then_in_any_text(given, stored):
    assert blank(given) == stored
    assert blank(stored) == stored
    assert holds_blank(stored)
    assert KEY not in redact(f"the server refused {KEY}{KEY}")


def test_a_short_password_and_a_key_under_any_name_are_blanked():
    assert blank({"password": 1234}) == {"password": "[password]"}
    assert blank({"model": f"sk-{KEY}{KEY}"}) == {"model": "[key]"}


@pytest.mark.parametrize(
    "settings",
    [
        "react:model=m,max_tokens=4096,api_key_env=MY_OWN_VARIABLE",
        "mine:Agent:sort_key=timestamp,eos_token=<|endoftext|>,api_key=none",
        {"keys": 8, "key": "left", "info_key": "is_success", "length": [2, 48], "auth": False},
        "mine:Agent:obs_key=robot0_eye_in_hand",
        "runs/task-fast-ppo-2026-12-31-seed-0001",
    ],
)
def test_ordinary_settings_stay_so_that_they_still_tell_agents_apart(settings):
    assert blank(settings) == settings
    assert not holds_blank(settings)


def test_a_label_after_a_blanked_name_survives_a_second_blanking():
    assert blank("mine:Agent:api_key=[api_key] / noise") == "mine:Agent:api_key=[api_key] / noise"


@pytest.mark.parametrize(
    ("variable", "is_secret"),
    [("OPENAI_API_KEY", True), ("API_KEY_2", True), ("TOKENIZER", False), ("KEY_FILE", False)],
)
def test_a_variable_is_secret_only_if_its_name_says_so(variable, is_secret, monkeypatch):
    monkeypatch.setenv(variable, "Qwen/Qwen2.5-7B")
    assert ("Qwen" not in blank("react:model=Qwen/Qwen2.5-7B")) == is_secret


def test_values_that_may_be_secrets_are_blanked_and_still_differ():
    first, second = (blank(f"mine:Agent:vendor_key={KEY}{end}") for end in "ab")
    assert KEY not in first + second and first != second
    assert blank(first) == first and holds_blank(first)


def test_a_key_that_only_an_error_message_holds_is_blanked():
    message = f"HTTP 401 for url: /v1/chat?key={KEY} (sent sk-ant-{KEY}{KEY})"
    assert redact(message) == "HTTP 401 for url: /v1/chat?key=[key] (sent [key])"
