"""What happens on the marketplace's own site, or to the account, behind Poser's back."""

import pytest

from annotation.models import Bonus, Campaign, Submission
from tests.paid.conftest import (
    REASON,
    Hired,
    assert_books_agree,
    close,
    only_mturk,
    only_prolific,
    paid_task,
    poll,
)
from tests.site.conftest import Member, run_jobs
from tests.standins.base import ApiError


def timed_out(campaign, stand_in, researcher):
    person = Hired.arrives(campaign, stand_in, 1)
    person.work()
    stand_in.abandon(person.visit, timed_out=True)
    poll()
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 5})
    return person.visit, f"submissions/{Submission.objects.get().pk}/"


def test_an_overturned_rejection_is_booked_and_leaves_less_to_offer(publish, stand_in, researcher):
    campaign = publish(budget=1.6, at_once=2)
    person = Hired.arrives(campaign, stand_in, 1)
    stand_in.submit(person.visit)
    poll()
    path = f"submissions/{Submission.objects.get().pk}/decide/"
    researcher.post(path, decision="reject", reason=REASON)
    poll(2)

    stand_in._approve(person.visit)
    poll()

    assert Submission.objects.get().status == "approved"
    assert_books_agree(campaign, stand_in)
    assert campaign.places_held == stand_in.books().takeable


@only_prolific
def test_a_rejection_that_is_refused_goes_back_to_the_researcher(
    campaign, stand_in, researcher, monkeypatch
):
    def refuse(*_, **__):
        raise ApiError(400, "Too many rejections.")

    stand_in.submit(Hired.arrives(campaign, stand_in, 1).visit)
    poll()
    path = f"submissions/{Submission.objects.get().pk}/decide/"
    with monkeypatch.context() as patched:
        patched.setattr(stand_in, "_review", refuse)
        researcher.post(path, decision="reject", reason=REASON)
        poll(2)

    assert "Too many rejections" in researcher.page("paid/")
    researcher.post(path, decision="approve")
    poll()
    assert sum(stand_in.books().paid().values()) == 30


@only_prolific
def test_finished_work_that_comes_back_for_review_is_paid(campaign, stand_in, researcher):
    visit, _ = timed_out(campaign, stand_in, researcher)

    visit.status, visit.submitted = "submitted", stand_in.now
    poll()

    assert stand_in.books().paid() == {visit.participant: 30}


def crowded_out(publish, stand_in, *, finishes=True):
    """A task that comes back when three others hold all of the money, and are then paid."""
    campaign = publish(budget=1.2)
    late = Hired.arrives(campaign, stand_in, 1)
    if finishes:
        late.work()
    stand_in.abandon(late.visit, timed_out=True)
    poll(2)
    others = [Hired.arrives(campaign, stand_in, number) for number in (2, 3, 4)]
    late.visit.status, late.visit.submitted = "submitted", stand_in.now
    for each in others:
        poll()
        each.hand_in()
    poll(2)
    assert stand_in.books().paid() == {each.visit.participant: 30 for each in others}
    return campaign, late


@only_prolific
def test_unfinished_work_that_comes_back_holds_up_nobodys_pay(publish, stand_in, researcher):
    crowded_out(publish, stand_in, finishes=False)

    assert "handed it in after 0 of" in researcher.page("paid/")


@only_prolific
def test_an_approval_that_waited_does_not_outlive_a_bonus(publish, stand_in, researcher):
    campaign, late = crowded_out(publish, stand_in)
    late.visit.status = "returned"
    poll()
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 5})
    own = Submission.objects.get(remote_id=late.visit.submission)
    researcher.post(f"submissions/{own.pk}/bonus/", amount=0.3, reason="Your work", key="k")
    poll()

    late.visit.status = "submitted"
    poll(2)

    assert stand_in.books().paid()[late.visit.participant] == 30
    assert "after a bonus" in researcher.page("paid/")


@only_prolific
def test_if_its_place_has_gone_it_waits_for_money(publish, stand_in, researcher):
    campaign, late = crowded_out(publish, stand_in)

    assert "Raise the budget by $0.40" in researcher.page("paid/")
    researcher.call("patch", f"campaigns/{campaign.pk}/", {"budget": 1.6})
    close(campaign, researcher, stand_in)
    assert stand_in.books().paid()[late.visit.participant] == 30
    assert_books_agree(campaign, stand_in)
    assert campaign.overrun == 0


@only_prolific
@pytest.mark.parametrize("with_bonus", [False, True])
def test_after_the_close_it_is_still_paid_and_only_once(campaign, stand_in, researcher, with_bonus):
    visit, path = timed_out(campaign, stand_in, researcher)
    close(campaign, researcher, stand_in)

    visit.status, visit.submitted = "submitted", stand_in.now
    if with_bonus:
        researcher.post(f"{path}bonus/", amount=0.3, reason="Your work", key="k")
    poll(3)

    assert stand_in.books().paid() == {visit.participant: 30}
    assert Submission.objects.get().status == "approved"
    assert_books_agree(campaign, stand_in)
    assert (campaign.state, campaign.reserved, campaign.poll_at) == ("closed", 0, None)


@only_prolific
def test_but_not_by_itself_after_a_bonus(campaign, stand_in, researcher):
    visit, path = timed_out(campaign, stand_in, researcher)
    researcher.post(f"{path}bonus/", amount=0.3, reason="Your work", key="k")
    poll()

    visit.status, visit.submitted = "submitted", stand_in.now
    poll(2)

    assert stand_in.books().paid() == {visit.participant: 30}
    assert "after a bonus" in researcher.page("paid/")


@only_prolific
def test_a_debt_stays_in_view_until_its_bonus_is_paid(campaign, stand_in, researcher):
    visit, path = timed_out(campaign, stand_in, researcher)
    assert "needed to pay" in researcher.refused(
        "post", f"workers/{researcher.project.workers.get().pk}/erase/"
    )
    first = researcher.post(f"{path}bonus/", amount=0.3, reason="Your work", key="a")
    Bonus.objects.update(state="unknown")
    researcher.post(f"bonuses/{first['id']}/resolve/", was_paid=False)
    assert "bonus of $0.30 was not paid" in researcher.page("paid/")

    researcher.post(f"{path}bonus/", amount=0.3, reason="Your work", key="b")
    stand_in.funds = stand_in.books().locked
    poll(2)
    assert "Poser keeps trying" in researcher.page("paid/")
    stand_in.funds += 1000
    poll()

    assert stand_in.books().paid() == {visit.participant: 30}


@only_prolific
def test_a_study_stopped_on_prolific_is_not_reopened(campaign, stand_in, researcher):
    person = Hired.arrives(campaign, stand_in, 1)
    stand_in._move_study(*stand_in.studies, "STOP")

    person.hand_in()
    poll(3)

    assert (stand_in.books().takeable, sum(stand_in.books().paid().values())) == (0, 30)
    assert "Stop it here too" in researcher.page("paid/")


@only_prolific
def test_a_missing_setting_is_named_before_the_quote(researcher, stand_in, monkeypatch):
    monkeypatch.delenv("PROLIFIC_PROJECT_ID")

    refusal = researcher.refused("post", "campaigns/", channel="prolific", budget=3)

    assert "PROLIFIC_PROJECT_ID" in refusal


@only_mturk
def test_a_campaign_that_offered_nothing_closes_with_no_marketplace(
    researcher, stand_in, monkeypatch
):
    quote = researcher.post("campaigns/", channel="mturk", budget=3)
    researcher.post(f"campaigns/{quote['id']}/publish/")
    monkeypatch.setenv("POSER_MTURK_ENDPOINT", stand_in.site)
    run_jobs()

    researcher.post(f"campaigns/{quote['id']}/stop/")
    poll()

    assert Campaign.objects.get().state == "closed"


def test_an_owner_can_close_a_campaign_whose_marketplace_is_gone(campaign, stand_in, researcher):
    paid_task(campaign, stand_in)
    abandon = f"campaigns/{campaign.pk}/abandon/"
    researcher.post(f"campaigns/{campaign.pk}/stop/")
    assert "keeps failing" in researcher.refused("post", abandon)
    stand_in.stop()
    poll(3)
    assert "Close without" in researcher.page("paid/")
    Member(researcher.project, "researcher").call("post", abandon, status=403)

    researcher.post(abandon)

    campaign.refresh_from_db()
    assert (campaign.state, campaign.reserved, campaign.spent) == ("closed", 0, campaign.price)
    researcher.call("delete", "?name=moths")
