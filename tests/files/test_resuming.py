import pytest
from django.core.management import CommandError

from annotation.models import Image, Project, Verdict
from annotation.services import batches, files
from tests.files.conftest import labels, paths, picture, written
from tests.site.conftest import poser
from training import decoding

NAMES = [f"{number:02}.png" for number in range(12)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Twelve images, written in several transactions."""
    monkeypatch.setattr(batches, "FIRST_ROWS", 5)
    monkeypatch.setattr(batches, "MOST_ROWS", 5)
    folder = written(tmp_path / "photos", {x: picture(number) for number, x in enumerate(NAMES)})
    rows = [f"{x},class {x[1]},{x[0]},{'yes' * (x == NAMES[-1])},here,,,," for x in NAMES]

    def imported(*more):
        header = "path,label,group,experts_only,site,x,y,width,height"
        (tmp_path / "t.csv").write_text("\n".join([header, *rows, *more]))
        return poser("import", "p", folder, "--labels", tmp_path / "t.csv", "--json")

    return imported


def watch(monkeypatch, module, name, interrupt_at=None):
    calls, real = [], getattr(module, name)

    def watched(*arguments):
        calls.append(arguments)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(module, name, watched)
    return calls


def test_what_was_stored_before_an_interruption_is_not_decoded_again(run, monkeypatch):
    watch(monkeypatch, files, "save_original", interrupt_at=9)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert not Project.objects.exists()
    decoded = watch(monkeypatch, decoding, "check_pixels")

    assert run() == {"images": 12, "labelled": 12, "added": 12, "skipped": []}
    assert len(decoded) == 4


@pytest.mark.parametrize("transactions", range(8))
def test_an_import_that_stops_after_any_transaction_is_sound_and_resumes(
    run, monkeypatch, transactions
):
    # A rest comes before each transaction.
    watch(monkeypatch, batches.time, "sleep", interrupt_at=transactions + 1)
    with pytest.raises(KeyboardInterrupt):
        run()
    project = Project.objects.get()
    assert not project.images.filter(paths=None).exists()
    assert set(Image.hidden_in(project)) == set(project.images.filter(paths__path__gte="10"))

    run()

    assert (paths(), labels()) == (NAMES, {x: f"class {x[1]}" for x in NAMES})
    assert (Verdict.objects.count(), project.categories.count()) == (12, 10)
    assert all(each.extra == {"site": "here"} for each in project.paths.all())


@pytest.mark.parametrize("row", ["11.png,other", "11.png,,2", "11.png,,,,,900,0,9,9"])
def test_a_fault_in_the_last_row_leaves_no_row_and_no_file(run, tmp_path, row):
    with pytest.raises(CommandError, match="row 15"):
        run("00.png,,,,,0,0,9,9", row)

    assert not Project.objects.exists()
    assert not list(tmp_path.glob("stored/*/*/*"))
