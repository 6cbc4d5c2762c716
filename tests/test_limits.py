from types import SimpleNamespace

import pytest

from fewlabel._utils import _limits

VERSION_2 = {
    "memory.max": "1000",
    "memory.current": "900",
    "memory.stat": "anon 600\nfile 300\nshmem 100\nactive_file 50\ninactive_file 150\n",
}
VERSION_1 = {
    "memory/memory.limit_in_bytes": "1000",
    "memory/memory.usage_in_bytes": "900",
    "memory/memory.stat": "inactive_file 1\ntotal_active_file 50\ntotal_inactive_file 150\n",
}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", VERSION_2, 300),
        ("4:memory:/as/the/host/names/it", VERSION_1, 300),
        ("0::/", VERSION_2 | {"memory.max": "max"}, 5000),
        ("4:memory:/", VERSION_1 | {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, 5000),
        ("0::/", VERSION_2 | {"memory.current": "1300"}, 0),
        ("0::/", {"memory.max": "1000"}, 1000),
        ("0::/job/step", {f"job/{name}": text for name, text in VERSION_2.items()}, 300),
        ("", {}, 5000),
    ],
)
def test_a_containers_free_memory_is_its_limit_less_its_use(
    tmp_path, monkeypatch, membership, files, expected
):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_limits, "_GROUPS", tmp_path)
    monkeypatch.setattr(_limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=8000, available=5000))
    assert _limits.available_bytes() == expected
