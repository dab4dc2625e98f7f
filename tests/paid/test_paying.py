"""Approvals, rejections and bonuses."""

import pytest

from annotation.models import Bonus, Submission
from annotation.services.paid import bonuses
from tests.channels.support import OPERATIONS
from tests.paid.conftest import (
    REASON,
    Hired,
    assert_books_agree,
    close,
    only_prolific,
    paid_task,
    poll,
)
from tests.site.conftest import run_jobs


def test_finished_work_is_paid_once_however_often_it_is_seen(campaign, stand_in, researcher):
    """Failures 1 and 9."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.hand_in()
    person.hand_in()
    stand_in.faults.rate, stand_in.faults.kinds = 1, ["duplicate"]

    poll(3)

    assert stand_in.books().paid() == {person.visit.participant: 30}
    assert_books_agree(campaign, stand_in)
    assert researcher.get("budget/")["spent_usd"] == 0
    assert researcher.get("status/")["spent_usd"] == campaign.price / 100
    assert "Task paid" in researcher.page(f"paid/{campaign.pk}/")
    assert "$0.30 for each of 1 task" in researcher.page("report/")


def test_every_page_is_read_and_one_bad_row_stops_no_payday(publish, stand_in, name):
    """Failures 2 and 17."""
    stand_in.page_size, campaign = 2, publish()
    for number in range(5):
        Hired.arrives(campaign, stand_in, number).hand_in()
        run_jobs()
    stand_in.faults.next(OPERATIONS["approve"][name], "error")

    poll()
    assert len(stand_in.books().unpaid) == 1
    poll()

    assert len(stand_in.books().paid()) == 5
    assert_books_agree(campaign, stand_in)


@only_prolific
def test_someone_who_timed_out_is_not_booked_as_paid_and_can_get_a_bonus(
    campaign, stand_in, researcher
):
    """Failure 3."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.work()
    stand_in.abandon(person.visit, timed_out=True)
    poll()

    (listed,) = researcher.get("submissions/")["results"]
    assert (listed["status"], stand_in.books().charged) == ("gone", 0)
    assert "only a bonus can pay them" in researcher.page("paid/")
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 4})
    researcher.post(f"submissions/{listed['id']}/bonus/", amount=0.3, reason="Your work", key="k")
    poll()

    assert stand_in.books().paid() == {person.visit.participant: 30}
    assert "Needs your attention" not in researcher.page("paid/")
    assert_books_agree(campaign, stand_in)


@pytest.mark.parametrize(("decision", "paid"), [("approve", 30), ("reject", 0)])
def test_an_unfinished_task_waits_for_a_researcher(campaign, stand_in, researcher, decision, paid):
    """Failure 4."""
    person = Hired.arrives(campaign, stand_in, 1)
    person.held()
    stand_in.submit(person.visit)
    poll(2)
    path = f"submissions/{Submission.objects.get().pk}/decide/"

    assert len(stand_in.books().unpaid) == 1
    assert "in the paid crowd needs your attention" in researcher.page()
    assert not researcher.project.questions.filter(state="held").exists()
    assert "reason" in researcher.refused("post", path, decision="reject")
    researcher.post(path, decision=decision, reason=REASON)
    close(campaign, researcher, stand_in)

    assert sum(stand_in.books().paid().values()) == paid
    assert campaign.reserved == 0
    assert_books_agree(campaign, stand_in)


def test_a_bonus_is_paid_once_from_the_budget(campaign, stand_in, researcher):
    path = f"submissions/{paid_task(campaign, stand_in).pk}/bonus/"
    assert "Raise the budget" in researcher.refused(
        "post", path, amount=5, reason="Thanks", key="a"
    )
    close(campaign, researcher, stand_in)

    for _ in range(2):
        researcher.post(path, amount=0.5, reason="Thanks", key="a")
        poll()

    assert sum(stand_in.books().paid(kind="bonus").values()) == 50
    assert_books_agree(campaign, stand_in)
    assert campaign.poll_at is None


@pytest.mark.parametrize(
    ("fault", "was_paid"), [("drop_after", True), ("drop", False), ("death", False)]
)
def test_a_bonus_in_doubt_goes_to_the_researcher_and_is_never_sent_again(
    campaign, stand_in, researcher, name, fault, was_paid
):
    submission = paid_task(campaign, stand_in)
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 4})
    bonus = researcher.post(
        f"submissions/{submission.pk}/bonus/", amount=0.5, reason="Thanks", key="a"
    )
    if fault == "death":
        Bonus.objects.update(
            state="sending", sent_at=submission.created_at - bonuses.LONGEST_SENDING
        )
    else:
        stand_in.faults.next(OPERATIONS["pay"][name], fault)

    poll(3)

    assert sum(operation == OPERATIONS["pay"][name] for operation, *_ in stand_in.calls) == (
        fault != "death"
    )
    assert "may or may not have been paid" in researcher.page("paid/")
    researcher.post(f"bonuses/{bonus['id']}/resolve/", was_paid=was_paid)
    researcher.refused("post", f"bonuses/{bonus['id']}/resolve/", was_paid=was_paid)
    assert_books_agree(campaign, stand_in)
