import pytest
from django.core.management import CommandError

from annotation.models import AuditItem
from tests.site.conftest import poser
from tests.support import read_csv, true_class


@pytest.fixture
def sample(start):
    start("--budget", "0", strategy="supervised")
    return poser("audit", "moths", "--size", 30).splitlines()


@pytest.fixture
def table(tmp_path):
    def written(labels):
        rows = "".join(f"{path},{label}\n" for path, label in labels.items())
        (tmp_path / "table.csv").write_text("path,label\n" + rows)
        return tmp_path / "table.csv"

    return written


@pytest.fixture
def exported(sample, tmp_path):
    poser("export", "moths", "--output", tmp_path / "out.csv")
    return {row["path"]: row for row in read_csv(tmp_path / "out.csv")}


def judge(file):
    return poser("audit", "moths", "--verdicts", file, "--json")


def test_it_scores_the_labels_as_they_stood_and_does_not_change_them(sample, table, exported):
    verdicts = {path: exported[path]["label"].upper() for path in sample} | dict.fromkeys(
        sample[:3], "wasp"
    )

    report = judge(table(verdicts))

    assert {exported[path]["source"] for path in sample} == {"model"}
    assert (report["accuracy"], report["audited"], report["population"]) == (
        pytest.approx(0.9),
        30,
        68,
    )
    assert report["low"] < 0.9 < report["high"]
    assert (report["stale"], report["other_names"]) == (False, ["wasp"])
    assert poser("status", "moths", "--json")["labelled"] == 12
    assert "90.0% (95% interval" in poser("status", "moths")


def test_the_same_labels_are_sampled_once(sample, table):
    judge(table({path: true_class(path) for path in sample}))

    assert poser("audit", "moths", "--size", 50, "--afresh").splitlines() == sample


def test_it_goes_stale_when_labels_change_but_keeps_its_figure(sample, table, exported):
    before = judge(table({path: true_class(path) for path in sample}))
    other = next(
        row["label"] for row in exported.values() if row["label"] != exported[sample[0]]["label"]
    )

    poser("import", "moths", "--labels", table({sample[0]: other}))

    assert poser("status", "moths", "--json")["audit"]["stale"]
    assert poser("audit", "moths", "--json") == {**before, "stale": True}
    assert poser("audit", "moths", "--size", 30).splitlines() != sample


def test_skips_are_counted_and_can_be_filled_in_later(sample, table):
    truth = {path: true_class(path) for path in sample}

    partial = judge(
        table({**dict(list(truth.items())[:20]), sample[20]: "", sample[21]: "Unidentifiable"})
    )
    whole = judge(table({**truth, sample[0]: ""}))

    assert [(each["audited"], each["skipped"]) for each in (partial, whole)] == [(20, 10), (30, 0)]
    assert partial["low"] < whole["low"] - 0.2


def test_a_verdict_outside_the_sample_is_refused(sample, table, exported):
    outside = next(path for path in exported if path not in sample)

    with pytest.raises(CommandError, match=r"row 3: .* is not in the audit's sample"):
        judge(table({sample[0]: "x", outside: "x"}))
    assert poser("audit", "moths", "--json")["audited"] == 0


def test_each_class_has_an_interval_or_says_unaudited(start, table):
    start("--budget", "0", strategy="supervised")
    assert "the model's own estimate" in poser("status", "moths")

    sample = poser("audit", "moths", "--size", 2, "--stratified").splitlines()
    classes = judge(table({path: true_class(path) for path in sample}))["classes"]

    assert sorted(each == "unaudited" for each in classes.values()) == [False, False, True, True]


def test_a_half_finished_audit_is_replaced_only_on_request(sample, table):
    judge(table({sample[0]: true_class(sample[0])}))
    poser("import", "moths", "--labels", table({sample[1]: "newcomer"}))

    assert poser("audit", "moths", "--size", 30).splitlines() == sample
    assert poser("audit", "moths", "--size", 30, "--afresh").splitlines() != sample


@pytest.mark.parametrize(("verdict", "accuracy"), [("empty", 0), ("a new species", 1)])
def test_unknown_is_right_for_another_species_and_wrong_for_a_blank(
    sample, table, verdict, accuracy
):
    AuditItem.objects.update(label="unknown")

    assert judge(table(dict.fromkeys(sample, verdict)))["accuracy"] == accuracy
