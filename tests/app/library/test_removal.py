import os
import signal
from pathlib import Path

import pytest
from loky import wrap_non_picklable_objects as wrap
from loky.backend import get_context
from serving import write_library
from shapes import blob, write_off

from geojax.app.library import removal
from geojax.app.library.groups import LINKED, find_groups


@pytest.fixture
def root(tmp_path):
    return write_library(tmp_path / "parts")


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.off")}


def suggested_plan(root):
    groups = find_groups(root, sorted(contents(root)), None, 1).groups
    return removal.make_plan(groups, [tuple(group.suggestion) for group in groups])


def carry_out_and_die_after(count, steps, batch):
    rename, done = Path.rename, []

    def counted(path, target):
        if len(done) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        done.append(rename(path, target))

    Path.rename = counted
    removal.execute_removal(steps, batch)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_kill_in_the_middle_loses_no_file(root, count):
    before, batch = contents(root), removal.new_batch(root)
    arguments = count, suggested_plan(root), batch
    (
        process := get_context("loky").Process(target=wrap(carry_out_and_die_after), args=arguments)
    ).start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and len(list(removal.names_in(batch))) == count
    assert sorted(contents(root).values()) == sorted(before.values())
    assert not removal.restore(batch).left and contents(root) == before


@pytest.mark.parametrize("name", ["lumps/lump 1.off", "old/spare.off"])
@pytest.mark.parametrize("change", [Path.unlink, lambda path: write_off(path, blob(1, 77))])
def test_a_group_with_a_changed_file_is_left_alone(root, name, change):
    steps = suggested_plan(root)
    change(root / name)
    outcome = removal.execute_removal(steps, removal.new_batch(root))
    assert outcome == (
        ["old/lump 0 (1).off", "old/lump 0 (2).off"],
        [("old/spare.off", f"{name} has changed or is gone")],
    )


def test_the_target_of_a_link_is_not_moved(root):
    steps = suggested_plan(root)
    (root / "new link.off").symlink_to(root / "old/spare.off")
    assert "old/spare.off" not in removal.execute_removal(steps, removal.new_batch(root)).moved
    write_off(root / "a.off", blob(1, 1))
    assert [
        member.name
        for step in suggested_plan(root)
        for member in step.moved
        if "spare" in member.name
    ] == []


def test_a_linked_folder_outside_is_not_touched(root, tmp_path):
    (root / "old").rename(tmp_path / "elsewhere")
    (root / "old").symlink_to(tmp_path / "elsewhere")
    (group,) = find_groups(root, ["lumps/lump 1.off", "old/spare.off"], None, 1).groups
    assert removal.make_plan([group], [("lumps/lump 1.off",)]) == []


def test_a_link_is_never_all_that_is_kept(root, tmp_path):
    write_off(tmp_path / "elsewhere.off", blob(1, 3))
    (root / "a.off").symlink_to(tmp_path / "elsewhere.off")
    (group,) = find_groups(root, ["a.off", "lumps/lump 3.off"], None, 1).groups
    assert group.suggestion == {"lumps/lump 3.off": "it is no link", "a.off": LINKED}
    outcome = removal.execute_removal(
        removal.make_plan([group], [("a.off",)]), removal.new_batch(root)
    )
    assert outcome == ([], [("lumps/lump 3.off", "only a link would be kept")])


def test_restoring_overwrites_nothing(root):
    removal.execute_removal(suggested_plan(root), batch := removal.new_batch(root))
    (root / "old/spare.off").write_text("new work")
    assert removal.restore(batch).left == [("old/spare.off", "another file is in its place")]
    assert (root / "old/spare.off").read_text() == "new work" and (batch / "old/spare.off").exists()
