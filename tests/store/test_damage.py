"""A store that is not as it was written gives the right answer or a refusal, and stays as it is."""

import json
import os
import shutil
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

import surrogate as sg
from surrogate.runs import Outcome
from surrogate.saved import same
from surrogate.store import arrays
from surrogate.store.reading import read_store, read_summary
from surrogate.store.store import DiskStore
from surrogate.store.tally import Tally
from tests.store.test_store import INPUTS, PATH, open_plainly, outcome, plan, point

ARRAYS = "a metal y v%2Ft time status seed run_weight run_tag run_started run_seconds run_cause"
HARMS = {
    "missing": Path.unlink,
    "empty": lambda file: os.truncate(file, 0),
    "halved": lambda file: os.truncate(file, file.stat().st_size // 2),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "giant": lambda file: os.truncate(file, 2**40),  # sparse
    "endless": lambda file: (file.unlink(), os.mkfifo(file)),
}


def opened():
    store = DiskStore(PATH, INPUTS, {"note": (0.25, np.arange(3.0))})
    store.change(plan(0, 4))
    store.record([outcome(1), Outcome(2, point(2), cause="it broke")])
    store.save()
    return store


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("sound"))
        opened().close()
        return PATH.absolute()


@pytest.fixture
def copy(sound):
    return shutil.copytree(sound, PATH)


def rewrite(file, old, new):
    text = json.dumps(json.loads(file.read_text()))
    assert old in text
    file.write_text(text.replace(old, new))


def assert_refused(readers=(read_store, read_summary)):
    for read in readers:
        with pytest.raises(sg.InputError, match="damaged"):
            read(PATH)


@pytest.mark.parametrize("array", ARRAYS.split())
def test_a_lost_chunk_of_any_array_is_noticed(copy, array):
    next((copy / array).glob("c.*")).unlink()
    assert_refused()


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("file", ["seed/c.0", "y/zarr.json", "documents/note-*/c.0", "zarr.json"])
def test_a_file_that_is_lost_cut_short_or_huge_is_noticed(copy, file, harm):
    HARMS[harm](next(copy.glob(file)))
    assert_refused()


def test_a_flipped_bit_in_a_chunk_never_gives_other_values(copy):
    content = (copy / "y/c.0").read_bytes()
    for place in range(0, len(content), 3):
        (copy / "y/c.0").write_bytes(
            content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        )
        try:
            assert read_store(copy).ledger.runs().outputs["y"][1] == 2
        except sg.InputError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        (["zarr.json"], '"runs": 4', '"runs": 3'),
        (["zarr.json"], '"tally"', '"other"'),
        (["documents/note-*/zarr.json"], "0.25", "0.35"),
        (["y/zarr.json"], '"shape": [4]', '"shape": [2]'),
        (["y/zarr.json"], '"little"', '"big"'),
        (["y/zarr.json", "zarr.json"], '"shape": [4]', f'"shape": [{10**15}]'),
        (["y/zarr.json", "zarr.json"], "[8192]", f"[{10**10}]"),
        (["v%2Ft/zarr.json", "zarr.json"], "[4, 2]", f"[4, {10**9}]"),
    ],
)
def test_edited_metadata_is_noticed(copy, files, old, new):
    for file in files:
        rewrite(next(copy.glob(file)), old, new)
    assert_refused()


@pytest.mark.parametrize("harm", list(HARMS)[1:])
@pytest.mark.parametrize("kind", ["change", "outcomes"])
def test_a_damaged_journal_file_is_named(copy, kind, harm):
    store = DiskStore(copy, INPUTS, {})
    store.change(plan(4, 1))
    store.record([outcome(4)])
    store.close()
    HARMS[harm](file := next(copy.glob(f"journal/{kind}-*")))
    for read in (read_store, read_summary):
        with pytest.raises(sg.InputError, match=f"{file.name} is damaged"):
            read(copy)


def test_a_lost_status_is_noticed_also_beside_a_journal(copy):
    store = DiskStore(copy, INPUTS, {})
    store.record([outcome(0)])
    store.close()
    (copy / "status/c.0").unlink()
    assert_refused()


@pytest.mark.parametrize("rubbish", [b"", b"\0" * 80, b"\xff\xfe", b"5", b"zarr.json"])
def test_rubbish_that_holds_no_runs_is_passed_over(copy, rubbish):
    for name in ("lock", "running-0", "change-1 (copy)", "outcomes-old"):
        (copy / "journal" / name).write_bytes(rubbish)
    os.link(copy / "journal/lock", copy / "journal/lock.claim")
    store = DiskStore(copy, INPUTS, {})
    assert store.still_running() == set()
    store.save()
    store.close()
    assert read_summary(copy)[1].done == 1
    assert (copy / "journal/zarr.json").exists()


def test_workers_can_record_into_a_copy_that_came_without_its_journal(copy):
    shutil.rmtree(copy / "journal")
    store = DiskStore(copy, INPUTS, {})
    store.close()
    assert store.journal.reachable()


def test_a_build_mends_what_is_damaged_under_it():
    store = opened()
    before = open_plainly()
    (PATH / "seed/c.0").unlink()
    (PATH / "time/c.0").unlink()
    HARMS["halved"](PATH / "y/c.0")
    next(PATH.glob("documents/note-*/c.0")).unlink()
    store.save()
    store.close()
    assert open_plainly().equals(before)
    assert same(read_store(PATH).documents["note"], store.documents["note"])


def test_status_during_a_build_is_exact_and_reads_no_run(monkeypatch):
    store = opened()
    monkeypatch.delattr(arrays, "read_column")
    steps = [
        lambda: store.change(plan(4, 5)),
        lambda: store.record([outcome(0), Outcome(5, point(5), cause="it broke")]),
        lambda: store.save(in_flight=[0]),  # counted, and still in the journal
        lambda: store.change(plan(7, 0)),
        lambda: store.record([outcome(6)]),
        store.save,
        store.close,
    ]
    for step in steps:
        step()
        assert astuple(read_summary(PATH)[1]) == astuple(Tally.of(store.ledger.runs()))
