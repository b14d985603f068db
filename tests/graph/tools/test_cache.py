import os

from graph.tools.files.cache import cached_path, trim_cache


async def test_a_copy_is_whole_and_private(files, tmp_path):
    content = os.urandom(2_500_000)
    (tmp_path / "original").write_bytes(content)
    stored = await files.add_path("../a.bin", tmp_path / "original")
    assert await files.add("../a.bin", content) == stored
    path = await cached_path(tmp_path / "cache", files, stored)
    assert path.read_bytes() == content
    assert [part.stat().st_mode & 0o077 for part in (path, *path.parents[:4])] == [0] * 5


async def test_trimming_removes_the_least_recently_used_and_spares_those_in_use(files, tmp_path):
    paths = [await cached_path(tmp_path, files, await files.add(name, b"x" * 100)) for name in "abc"]
    os.utime(paths[0].parent, (2, 2))
    os.utime(paths[1].parent, (1, 1))
    trim_cache(tmp_path, limit=200)
    assert [path.exists() for path in paths] == [True, False, True]
    trim_cache(tmp_path, limit=0)
    assert [path.exists() for path in paths] == [False, False, True]
