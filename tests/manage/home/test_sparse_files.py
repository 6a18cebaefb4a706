import pytest
from support.scripted import call

from skillseam.manage.home.backup import back_up, copy_in
from skillseam.store.owned import Owned

SIZE = 1 << 30
MAKE = (
    "truncate -s 1G empty; printf head > holes; printf middle | dd of=holes bs=1M seek=500 conv=notrunc;"
    "truncate -s 1G holes; cp --sparse=always holes ~/holes"
)


def assert_sparse(home):
    files = [*home.glob("conversations/*/workspace/*"), *home.glob("homes/*/*/holes")]
    assert sorted(file.name for file in files) == ["empty", "holes", "holes"]
    for file in files:
        assert file.stat().st_size == SIZE and file.stat().st_blocks * 512 < 1 << 20
        with file.open("rb") as opened:
            found = opened.read(5), opened.seek(500 << 20) and opened.read(7)
        assert found == ((b"head\0", b"middle\0") if file.name == "holes" else (bytes(5), bytes(7)))


@pytest.mark.parametrize("backend", ["sqlite", "files"], indirect=True)
async def test_sparse_files_stay_sparse_in_the_file_store_a_backup_and_a_restored_home(backend, bench, monkeypatch):
    stores = (runtime := bench.runtime()).stores
    assert (await bench.turn(runtime.conversation(), "Go", call("shell_run", command=MAKE))).statuses == ["ok"]
    if stores.files:
        assert 0 < sum(blob["size"] for blob in stores.files.bucket._store.list().collect()) < 1 << 20
        assert 0 < Owned(stores.database, "local").shared_bytes() < 1 << 20
    await back_up(stores, backup := bench.root / "backup")
    assert_sparse(backup)
    for name in backend:
        monkeypatch.delenv(name)
    restored = bench.runtime(home=bench.root / "restored")
    await copy_in(restored.settings, restored.stores, backup)
    assert_sparse(bench.root / "restored")
