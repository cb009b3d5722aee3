import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from callproof_formats.masking import Masker
from callproof_schemas.digest_key import KEY_FILE, PROCESS_KEY, PUBLIC_KEY, load_digest_key


@pytest.fixture(autouse=True)
def _new_host(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CALLPROOF_DIGEST_KEY", raising=False)


def test_the_first_use_makes_one_key_that_only_its_owner_reads():
    with ThreadPoolExecutor(8) as pool:
        [key] = set(pool.map(load_digest_key, [None] * 8))
    [file] = KEY_FILE.expanduser().parent.iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert file.read_text().strip() == key.secret not in repr(key)
    assert re.fullmatch("local-[0-9a-f]{8}", Masker.from_env().key_id)


def test_hosts_differ_and_none_uses_the_public_key(tmp_path, monkeypatch):
    masks = {Masker(key=PUBLIC_KEY).text("pin=1234"), Masker.from_env().text("pin=1234")}
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    assert len(masks | {Masker.from_env().text("pin=1234"), Masker().text("pin=1234")}) == 4


def test_a_key_that_is_set_wins_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLPROOF_DIGEST_KEY", "shared")
    assert (load_digest_key().secret, load_digest_key("given").secret) == ("shared", "given")
    assert re.fullmatch("[0-9a-f]{8}", Masker.from_env().key_id)
    assert not list(tmp_path.iterdir())


def test_a_home_that_cannot_be_written_gives_a_random_key_and_says_so(tmp_path, caplog):
    (tmp_path / ".local").touch()
    assert load_digest_key() == PROCESS_KEY
    assert "Set CALLPROOF_DIGEST_KEY" in caplog.text
