"""Any input gives a result or an InputError: never another exception, and never a hang."""

import sys
import traceback
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from instances.errors import InputError
from instances.formats.schema import parse_instance
from instances.importers.openstack.saved.rows import OutputRow
from instances.resolve import resolve
from tests.fuzz.mutations import SCALE, WORDS, Hang, damaged, no_hang
from tests.fuzz.readers import FLEET, READERS


def save(path, text):
    path.write_bytes(text.encode(errors="surrogatepass"))


def faults(name, folder, variants):
    """A variant of one file at a time. Each line of the reader that fails is listed once."""
    read, files, _ = READERS[name]
    folder.mkdir()
    for file, text in files.items():
        save(folder / file, text)
    read(folder)  # the undamaged files are valid
    found = {}
    for number, (file, text) in enumerate(variants):
        save(folder / file, text)
        try:
            with no_hang(), suppress(InputError):
                read(folder)
        except (Exception, Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "/instances/" in frame.filename][-1]
            kept = folder.with_name(f"{number}-{file}")
            save(kept, text)
            found.setdefault(f"{last.filename}:{last.lineno}", f"{kept}: {error!r:.200}")
        save(folder / file, files[file])
    return "\n".join(f"{place} on {what}" for place, what in found.items())


@pytest.mark.parametrize("name", READERS)
def test_damaged_files(name, tmp_path):
    _, files, count = READERS[name]

    def mutant(seed):
        random = Random(f"{name} {seed}")
        [file] = random.choices(list(files), [len(text) ** 0.5 for text in files.values()])
        text = damaged(files[file], random)
        return file, damaged(text, random) if random.random() < 0.2 else text

    found = faults(name, tmp_path / "input", map(mutant, range(int(count * SCALE))))
    assert not found, found


@pytest.mark.parametrize("name", ["client-csv", "database", "proxmox", "nova.conf", "log-filter"])
def test_long_runs(name, tmp_path):
    file, text = max(READERS[name][1].items(), key=lambda entry: len(entry[1]))
    runs = [(file, text + "\n" + unit * 100_000) for unit in ("\r", " ", "$\n", "a")]
    found = faults(name, tmp_path / "input", runs)
    assert not found, found


SPECS = {
    "hw:cpu_policy": ["dedicated", "mixed", "shared"],
    "hw:cpu_thread_policy": ["isolate", "require"],
    "hw:emulator_threads_policy": ["isolate"],
    "hw:cpu_dedicated_mask": ["0-1", "^0", "3-1", "0-999999999"],
    "hw:cpu_realtime": ["yes"],
    "hw:cpu_realtime_mask": ["^0-1"],
    "hw:numa_nodes": ["1", "2", "64"],
    "hw:numa_cpus.0": ["0-3", "0,1"],
    "hw:numa_mem.0": ["2048", "1024"],
    "hw:mem_page_size": ["large", "any", "2MB", "0KB", "9999999999G"],
    "hw:pci_numa_affinity_policy": ["socket"],
    "pci_passthrough:alias": ["a:1", "a", "a:1,a:0", ":", "a:1:2"],
    "resources:VCPU": ["0", "4"],
    "resources:PCPU": ["4"],
    "resources1:VGPU": ["1"],
    "resources:": ["1"],
    "trait:HW_CPU_HYPERTHREADING": ["required", "forbidden"],
    "trait1:CUSTOM_A": ["required"],
    "group_policy": ["isolate", "none"],
}
NOISE = st.sampled_from(WORDS) | st.text(max_size=8)
SPEC = st.sampled_from([(key, value) for key, values in SPECS.items() for value in values])
ODD_SPEC = st.tuples(st.sampled_from(list(SPECS)), NOISE) | st.tuples(NOISE, NOISE)


@settings(max_examples=int(150 * SCALE), derandomize=True, database=None, deadline=None)
@given(st.lists(SPEC, max_size=4), st.lists(ODD_SPEC, max_size=1), st.integers(0, 2))
def test_extra_specs_and_image_properties(usual, odd, in_image):
    specs = usual + odd
    image = {key.replace("hw:", "hw_"): value for key, value in specs[:in_image]}
    flavor = {"name": "f", "vcpus": 4, "ram": 2048, "extra_specs": dict(specs[in_image:])}
    document = FLEET | {
        "flavors": [flavor],
        "pci_aliases": [{"name": "a", "vendor_id": "10de"}],
        "requests": [{"name": "r", "flavor": "f", "image_properties": image}],
    }
    try:
        with no_hang():
            assert len(resolve(parse_instance(document)).requests) == 1
    except InputError as error:
        assert error.place


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["client-csv", "database", "huawei", "alibaba", "vbp"])
def test_file_names_that_are_not_utf8(name, tmp_path):
    read, files, _ = READERS[name]
    folder = tmp_path / "caf\udce9"
    folder.mkdir()
    for file, text in files.items():
        save(folder / f"\udce9-{file}", text)
    if name == "client-csv":  # a note names the files that were skipped
        save(folder / "\udce9.txt", "my notes")
    assert read(folder).hosts


@pytest.mark.parametrize("text", ["[0x{}]", "{{'a': 0x{}}}", "{{0x{}: 1}}"])
def test_a_cell_with_a_number_too_long_to_print(text):
    cells = OutputRow("file", "line 1", {"a": text.format("f" * 5000)})
    with pytest.raises(InputError, match="garbled"):
        cells.items("a") if text[0] == "[" else cells.texts("a")


@pytest.mark.parametrize(
    ("stored", "wrong"),
    [('"cpuset": []', '"cpuset": "a"'), ('"dev_type": "type-VF"', '"dev_type": []')],
)
def test_a_wrong_type_inside_a_database_column(stored, wrong, tmp_path):
    read, files, _ = READERS["database"]
    (folder := tmp_path / "input").mkdir()
    save(folder / "cell1.tsv", files["cell1.tsv"].replace(stored, wrong))
    with pytest.raises(InputError, match="not what Nova stores"):
        read(folder)
