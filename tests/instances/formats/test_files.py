import gzip
from random import Random

import pytest

from instances.errors import InputError
from instances.formats.files import read_text
from instances.importers.proxmox.build import read_proxmox
from instances.nova.logs import read_log

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text", ["\r\n", "name\r\nü", "a,b\n€,1\n", "\x1b[0mé", "# coding: koi8-r\né"]
)
def test_short_files_read_alike(tmp_path, text, encoding):
    (tmp_path / "f").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_empty_file_is_read_in_silence(tmp_path, caplog, encoding):
    (tmp_path / "f").write_bytes("".encode(encoding))
    assert (read_text(tmp_path / "f"), caplog.records) == ("", [])


@pytest.mark.parametrize("text", ["name\nÃ©\n", "计算节点", "хост", "a" * 2**21 + "🙂"], ids=len)
def test_valid_utf8_is_never_misread(tmp_path, text):
    (tmp_path / "f").write_bytes(text.encode())
    assert read_text(tmp_path / "f") == text


@pytest.mark.parametrize(
    "content",
    [Random(0).randbytes(5000), b"a,b\0c", bytes(8), "no mark".encode("utf-16-le")],
    ids=len,
)
def test_what_is_not_text_is_refused(tmp_path, content):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(tmp_path / "f")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("name", "pack"), [("a.log", bytes), ("a.log.gz", gzip.compress)])
def test_logs_read_alike(tmp_path, name, pack, encoding):
    line = "[req-1 Müller] Filter results: [\u2018PciFilter: (start: 3, end: 0)\u2019]\r\n"
    (tmp_path / name).write_bytes(pack(line.encode(encoding)))
    [request] = read_log(tmp_path / name)
    assert (request.request_id, request.stage) == ("req-1", "PciFilter")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_proxmox_resources_read_alike(tmp_path, encoding):
    node = '{"type": "node", "node": "süd", "status": "online", "maxcpu": 8, "maxmem": 8589934592}'
    (tmp_path / "resources.json").write_text(f"[{node}]\r\n", encoding)
    assert [host.name for host in read_proxmox([tmp_path / "resources.json"]).hosts] == ["süd"]
