"""A worker's way in and out: consent, practice, reports, exclusion and erasure."""

from rest_framework.test import APIClient

from annotation.models import Question, Worker
from tests.site.conftest import Member, Person, poser, run_jobs, settle
from tests.support import true_class


def join(project, **body):
    return APIClient().post(
        "/api/v1/work/sessions/", {"invite": project.invite, "consent": True, **body}
    )


def test_the_consent_that_was_shown_is_recorded(draft, client):
    researcher = Member(draft, "researcher")
    researcher.call("patch", "", {"consent_text": "First <terms>."})
    assert "First &lt;terms&gt;." in client.get(f"/join/{draft.invite}/").text
    join(draft, consent_text="First <terms>.")

    researcher.call("patch", "", {"consent_text": "Second terms."})

    assert join(draft, consent_text="First <terms>.").status_code == 400
    join(draft)
    assert [each["consent_text"] for each in researcher.get("workers/")["results"]] == [
        "First <terms>.",
        "Second terms.",
    ]


def test_practice_comes_first_tells_the_truth_and_counts_for_nothing(start):
    project = start("--budget", "0.01")
    person, other = Person(project), Person(project)

    practice = person.screen()["questions"]

    asked = [Question.objects.get(pk=each["id"]) for each in practice]
    is_right = [true_class(each.image.first_path) == each.proposed.name for each in asked]
    assert is_right == [True, False, False]
    assert [each["right_answer"] for each in practice] == ["agree", "disagree", "disagree"]
    assert not {each["id"] for each in other.screen()["questions"]} & {
        each["id"] for each in practice
    }
    for each in (*practice[:2], practice[0]):
        assert person.answer(each["id"], "idk").status_code == 200
    assert [each["id"] for each in person.screen()["questions"]] == [practice[2]["id"]]
    person.answer(practice[2]["id"])
    (real,) = person.screen()["questions"]
    assert "right_answer" not in real
    status = poser("status", "moths", "--json")
    assert (status["answers"], status["spent_usd"]) == (0, 0)


def test_a_reported_image_is_hidden_only_when_a_researcher_says_so(start):
    project = start()
    person, researcher = Person(project), Member(project, "researcher")
    question = person.next()["questions"][0]
    example = Question.objects.get(pk=question["id"]).group_a[0]

    def report(who, picture):
        body = {
            "question": question["id"],
            "picture": picture,
            "reason": "personal",
            "note": "A face",
        }
        return who.client.post("/api/v1/work/reports/", body).status_code

    assert [
        report(person, 1),
        report(person, 1),
        report(person, 7),
        report(Person(project), 0),
    ] == [200, 200, 400, 404]
    (filed,) = researcher.get("reports/", is_open=True)["results"]
    assert filed["image"] == example
    assert "A face" in researcher.page("workers/")
    assert person.client.get(question["group_a"][0]).status_code == 200

    researcher.post(f"reports/{filed['id']}/settle/", hide=True)
    run_jobs()

    assert person.client.get(question["group_a"][0]).status_code == 404
    offered = project.questions.filter(state__in=["open", "held", "template"])
    assert offered.exists()
    assert not [each for each in offered if example in each.shown_image_ids]


def test_excluding_a_worker_derives_the_labels_anew_and_can_be_undone(start):
    project = start("--threshold", "0")
    researcher, person = Member(project, "researcher"), Person(project)
    without = researcher.download("csv")
    for question in person.held():
        person.answer(question, "agree")
    person.held()
    with_them = researcher.download("csv")
    (listed,) = researcher.get("workers/")["results"]
    assert (listed["answered"], listed["agreed"], listed["seconds_per_answer"]) == (4, 4, 1.2)
    assert 0 < listed["false_alarm_rate"] < listed["hit_rate"] < 1

    researcher.call("patch", f"workers/{listed['id']}/", {"is_excluded": True})
    run_jobs()

    assert researcher.get("images/", source="crowd")["count"] == 0
    assert researcher.download("csv") == without != with_them
    assert person.next()["state"] == "done"
    assert not project.questions.filter(state="held").exists()
    researcher.call("patch", f"workers/{listed['id']}/", {"is_excluded": False})
    assert researcher.download("csv") == with_them


def test_an_identity_is_erased_by_the_worker_or_for_them_and_the_answers_stay(start):
    project = start()
    researcher, first, second = Member(project, "researcher"), Person(project), Person(project)
    for person in (first, second):
        question = person.held()[0]
        person.answer(question)
        person.client.post(
            "/api/v1/work/reports/",
            {"question": question, "reason": "other", "note": "tester here"},
        )

    first.client.post("/api/v1/work/erase/")
    researcher.post(f"workers/{Worker.objects.last().pk}/erase/")

    assert [each.client.post("/api/v1/work/next/").status_code for each in (first, second)] == [
        401,
        401,
    ]
    assert "tester" not in researcher.page("workers/") + str(researcher.get("workers/"))
    assert researcher.get("answers/")["count"] == 2
    assert not project.questions.filter(state="held").exists()


def test_revoking_the_link_shuts_out_those_who_came_by_it(start, client):
    project = start()
    person, researcher = Person(project), Member(project, "researcher")
    person.answer(person.held()[0])

    url = researcher.post("revoke-invite/")["invite_url"]
    settle()

    assert client.get(f"/join/{project.invite}/").status_code == join(project).status_code == 404
    assert person.client.post("/api/v1/work/next/").status_code == 401
    assert client.get(url).status_code == 200
    assert researcher.get("status/")["answers"] == 1
