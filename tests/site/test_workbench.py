"""What experts do, through the API."""

import pytest

from annotation.models import Analysis, Label, Project, Question
from annotation.services import evidence, rounds
from tests.site.conftest import Member, Person, image_at, poser, run_jobs, settle
from tests.support import BACKBONE, true_class
from training.state import DISAGREE


@pytest.fixture
def expert(analysed):
    return Member(analysed, "expert")


def queued(member, task="review"):
    return [each["image"] for each in member.post(f"queues/{task}/next/")["items"]]


def truth(project, image):
    return true_class(project.images.get(pk=image).first_path)


def label_of(member, image):
    return member.get(f"images/{image}/")["label"]


def class_ids(member):
    return {each["name"]: each["id"] for each in member.get("classes/")["results"]}


def test_a_project_with_no_labels_offers_a_varied_set(moths):
    poser("import", "bare", moths.folder)
    Project.objects.update(backbones=[BACKBONE])
    expert = Member(Project.objects.get(), "expert")
    assert expert.post("queues/seeds/next/")["is_preparing"]
    run_jobs()

    named = set()
    for _ in range(3):
        for image in queued(expert, "seeds"):
            named.add(name := truth(expert.project, image))
            expert.post("queues/seeds/decide/", image=image, label=name)
    settle()

    assert len(named) == 4
    assert expert.post("queues/seeds/next/")["left"] == 48 - 18
    assert Label.objects.filter(source="model").count() == 80 - 18
    assert evidence.Snapshot(expert.project).state.is_seed.sum() == 18


def test_review_starts_with_the_most_doubtful_and_shows_examples(expert):
    items = expert.post("queues/review/next/")["items"]

    least_sure = expert.get("images/", order="doubtful", page_size=len(items))["results"]
    assert [each["image"] for each in items] == [each["id"] for each in least_sure]
    chances = [each["chance"] for each in items[0]["candidates"]]
    assert chances == sorted(chances, reverse=True)
    for candidate in items[0]["candidates"]:
        assert {truth(expert.project, each) for each in candidate["examples"]} == {
            candidate["name"]
        }


def test_two_experts_get_different_images_and_a_skip_passes_one_on(expert):
    other, mine = Member(expert.project, "expert", "other"), queued(expert)
    assert not set(queued(other)) & set(mine)

    expert.post("queues/review/decide/", image=mine[0], label="")

    assert mine[0] not in queued(expert)
    assert queued(other)[0] == mine[0]
    expert.post("queues/review/undo/", image=mine[0])
    assert not expert.project.claims.filter(held_until=None).exists()


def test_a_reviewed_label_shows_at_once_is_charged_and_is_no_seed(expert):
    researcher, image = Member(expert.project, "researcher"), queued(expert)[0]
    researcher.call("patch", "budget/", {"expert_budget_usd": 5})

    expert.post("queues/review/decide/", image=image, label="a new  moth", ms=4000)

    assert label_of(expert, image) | {"category": 0} == {
        "category": 0,
        "name": "a new moth",
        "confidence": 1,
        "source": "expert",
        "status": "identified",
    }
    assert researcher.get("budget/")["expert_spent_usd"] == 1
    state = evidence.Snapshot(expert.project).state
    assert (state.is_trusted.sum(), state.is_seed.sum()) == (13, 12)


def test_undo_brings_back_the_labels_and_the_money(expert):
    researcher, image = Member(expert.project, "researcher"), queued(expert)[0]
    researcher.call("patch", "budget/", {"expert_budget_usd": 5})
    before = researcher.download("csv")
    expert.post("queues/review/decide/", image=image, label="a slip")
    assert researcher.download("csv") != before

    expert.post("queues/review/undo/", image=image)

    assert researcher.download("csv") == before
    assert researcher.get("budget/")["expert_spent_usd"] == 0
    assert [
        each["is_withdrawn"] for each in researcher.get(f"images/{image}/history/")["events"]
    ] == [True]


def test_withdrawing_a_correction_restores_the_label_before_it(expert):
    seed = Label.trusted_in(expert.project).first()

    added = expert.post("verdicts/", images=[seed.image_id], label="EMPTY")
    assert label_of(expert, seed.image_id)["status"] == "empty"
    expert.post("verdicts/withdraw/", **added)

    assert label_of(expert, seed.image_id)["name"] == seed.category.name


def test_a_grid_confirms_a_screenful_and_sends_the_rest_to_review(expert):
    name, category = next(iter(class_ids(expert).items()))
    shown = expert.get(f"grids/{category}/")["images"]

    expert.post(f"grids/{category}/confirm/", images=shown[:-1], shown=shown)

    confirmed = expert.get("images/", category=category, source="expert")["results"]
    assert set(shown) - {each["id"] for each in confirmed} == {shown[-1]}
    assert {each["label"]["name"] for each in confirmed} == {name}
    assert queued(expert)[0] == shown[-1]
    assert shown[-1] not in expert.get(f"grids/{category}/")["images"]


def test_an_audit_gives_no_suggestion_anywhere_and_changes_no_label(expert):
    researcher = Member(expert.project, "researcher")
    sample = researcher.post("audit/draw/", size=68)["images"]
    before = researcher.download("csv")

    assert {
        (each["path"], *each["candidates"]) for each in expert.post("queues/audit/next/")["items"]
    } == {(None,)}
    assert queued(expert) == []
    assert expert.get("images/")["count"] == 12
    assert [expert.get(f"grids/{each}/")["images"] for each in class_ids(expert).values()] == [
        []
    ] * 4
    expert.call("get", f"images/{sample[0]}/", status=404)
    assert researcher.get("expert-time/")["audit_seconds"] == 68 * 20

    expert.post("queues/audit/decide/", image=sample[0], label="a slip")
    expert.post("queues/audit/undo/", image=sample[0])
    while images := queued(expert, "audit"):
        for image in images:
            expert.post(
                "queues/audit/decide/", image=image, label=truth(expert.project, image), ms=3000
            )

    right = [
        each.category.name == truth(expert.project, each.image_id)
        for each in Label.guessed_in(expert.project)
    ]
    assert researcher.get("audit/report/")["accuracy"] == pytest.approx(sum(right) / 68)
    assert researcher.download("csv") == before
    assert researcher.get("expert-time/")["seconds_per_label"] == 3

    measured = researcher.get("audit/report/")
    expert.call("patch", f"classes/{next(iter(class_ids(expert).values()))}/", {"name": "renamed"})
    renamed = researcher.get("audit/report/")
    assert (renamed["accuracy"], renamed["stale"]) == (measured["accuracy"], False)
    assert "renamed" in renamed["classes"]


def test_a_merge_is_an_alias_that_voids_disagreement_and_can_be_undone(start, tmp_path):
    project = start("--threshold", "0")
    expert, person = Member(project, "researcher"), Person(project)
    asked = Question.objects.get(pk=person.held()[0])
    person.answer(str(asked.pk), "disagree")
    before, old_name = expert.download("csv"), asked.proposed.name

    expert.post(f"classes/{asked.proposed_id}/merge/", into=asked.rivals[0])

    assert f",{old_name}," not in expert.download("csv").decode()
    assert len(class_ids(expert)) == 3
    assert DISAGREE not in evidence.Snapshot(project).state.answers.value
    run_jobs()
    assert not project.questions.filter(state="open", proposed=asked.proposed_id).exists()
    added = expert.post("verdicts/", images=[asked.image_id], label=old_name)
    assert label_of(expert, asked.image_id)["category"] == asked.rivals[0]

    expert.post("verdicts/withdraw/", **added)
    expert.post(f"classes/{asked.proposed_id}/merge/", into=None)
    assert expert.download("csv") == before


def test_classes_are_added_renamed_and_deleted_with_care(expert):
    first, second = list(class_ids(expert).items())[:2]
    (unused,) = expert.post("classes/", names=["Émile's moth"])["classes"]

    assert expert.post("classes/", names=["éMILE'S MOTH"])["classes"] == [unused]
    assert "Merge the two" in expert.refused(
        "patch", f"classes/{first[1]}/", name=second[0].upper()
    )
    assert "not class names" in expert.refused("patch", f"classes/{first[1]}/", name="Empty")
    assert "two different classes" in expert.refused(
        "post", f"classes/{first[1]}/merge/", into=first[1]
    )
    assert "has been used" in expert.refused("delete", f"classes/{first[1]}/")
    expert.call("delete", f"classes/{unused['id']}/")

    assert len(class_ids(expert)) == 4


def test_an_expert_at_work_does_not_hold_up_the_rounds(draft, monkeypatch):
    expert, take_turn, labelled = Member(draft, "expert"), rounds.take_turn, []

    def label_meanwhile(strategy, state):
        image = draft.images.exclude(label__source="expert").first().pk
        labelled.append(image)
        expert.post("verdicts/", images=[image], label=truth(draft, image))
        return take_turn(strategy, state)

    monkeypatch.setattr(rounds, "take_turn", label_meanwhile)
    poser("start", "moths", "--backbone", BACKBONE, "--strategy", "ssl-hf", "--threshold", "0")
    run_jobs()

    assert len(labelled) == 1
    assert draft.questions.filter(purpose="real").count() == 67
    assert label_of(expert, labelled[0])["source"] == "expert"


def test_similar_images_are_mostly_of_the_same_class(expert):
    path = expert.project.paths.first().path

    found = expert.get(f"images/{image_at(expert.project, path)}/similar/", count=5)

    assert [each["image"]["paths"][0] for each in found] == poser(
        "similar", "moths", path, "--count", 5
    ).splitlines()
    assert sum(true_class(each["image"]["paths"][0]) == true_class(path) for each in found) >= 3


def test_an_audit_takes_a_merged_name_and_a_skip_takes_back_no_verdict(expert):
    researcher, other = (
        Member(expert.project, "researcher"),
        Member(expert.project, "expert", "other"),
    )
    first, second, *_ = class_ids(expert).values()
    names = dict(Label.guessed_in(expert.project).values_list("image", "category__name"))
    sample = researcher.post("audit/draw/", size=68)["images"]

    expert.post(f"classes/{first}/merge/", into=second)
    for image in sample:
        expert.post("queues/audit/decide/", image=image, label=names[image])
    other.post("queues/audit/decide/", image=sample[0], label="")

    report = researcher.get("audit/report/")
    assert (report["accuracy"], report["audited"], report["other_names"]) == (1, 68, [])


def test_a_stale_page_neither_overrules_a_colleague_nor_revives_a_name(expert):
    other, (name, category) = (
        Member(expert.project, "expert", "other"),
        next(iter(class_ids(expert).items())),
    )
    shown = expert.get(f"grids/{category}/")["images"]
    other.post("verdicts/", images=shown[:1], label="unidentifiable")
    other.call("patch", f"classes/{category}/", {"name": "renamed"})

    expert.post(f"grids/{category}/confirm/", images=shown)

    assert label_of(expert, shown[0])["status"] == "unidentifiable"
    assert "no class" in expert.refused(
        "post", "verdicts/", images=shown, label=name, new_class=False
    )
    assert poser("status", "moths", "--json")["classes"] == 4


def test_a_chain_of_merges_comes_apart_where_it_was_joined(expert):
    first, second, third, _ = class_ids(expert).values()
    seed = Label.trusted_in(expert.project).filter(category=first).first().image_id
    expert.post(f"classes/{first}/merge/", into=second)
    expert.post(f"classes/{second}/merge/", into=third)
    assert label_of(expert, seed)["category"] == third

    expert.post(f"classes/{second}/merge/", into=None)

    assert label_of(expert, seed)["category"] == second


def test_an_undo_leaves_the_crowds_questions_alone(start):
    project = start("--threshold", "0")
    expert, waiting = Member(project, "expert"), project.questions.filter(state="open")
    before, image = waiting.count(), waiting.first().image_id

    expert.post("queues/review/decide/", image=image, label=truth(project, image))
    expert.post("queues/review/undo/", image=image)

    assert waiting.count() == before - 1


def test_a_label_under_a_merged_name_goes_with_it_when_they_are_separated(expert):
    project = expert.project
    alias, kept = project.categories.all()[:2]
    by_key, by_table = (each.image for each in Label.guessed_in(project)[:2])
    expert.post(f"classes/{alias.pk}/merge/", into=kept.pk)
    expert.post("verdicts/", images=[by_key.pk], label=alias.name)
    expert.send("labels", {"t.csv": f"path,label\n{by_table.first_path},{alias.name}".encode()})
    given = project.labels.filter(image__in=[by_key, by_table])
    assert [each.category for each in given.all()] == [kept, kept]

    expert.post(f"classes/{alias.pk}/merge/", into=None)

    assert [each.category for each in given.all()] == [alias, alias]


def test_two_experts_get_different_grids(expert):
    grid = f"grids/{expert.project.categories.first().pk}/"
    own = expert.get(grid)["images"]

    others = Member(expert.project, "expert", "colleague").get(grid)["images"]

    assert own and set(own).isdisjoint(others)
    assert expert.get(grid)["images"] == own


def test_a_set_of_seeds_that_was_skipped_is_followed_by_another(expert):
    skipped = set()
    while images := queued(expert, "seeds"):
        for image in images:
            expert.post("queues/seeds/decide/", image=image, label="")
        skipped.update(images)

    settle()

    assert (following := queued(expert, "seeds")) and skipped.isdisjoint(following)


def test_the_report_costs_an_experts_review_without_a_budget_for_it(expert):
    image = queued(expert)[0]

    expert.post("queues/review/decide/", image=image, label=truth(expert.project, image))

    assert Member(expert.project, "owner").get("report/")["expert_cost_usd"] == 1


def test_a_cluster_is_named_once_and_an_undo_brings_it_back(expert):
    images = list(Label.guessed_in(expert.project).values_list("image", flat=True)[:4])
    Analysis.objects.update(clusters=[[4, images]])
    naming = {"images": images[:2], "overrules": False}

    given = expert.post("verdicts/", label="a slip", **naming)

    assert expert.get("unknowns/") == []
    assert "meanwhile" in expert.refused("post", "verdicts/", label="another", **naming)
    assert "a slip" in expert.page("unknowns/")
    expert.post("verdicts/withdraw/", **given)
    assert expert.get("unknowns/") == [{"size": 4, "images": images}]
    assert "a slip" not in expert.page("unknowns/")
