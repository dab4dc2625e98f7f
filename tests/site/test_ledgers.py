"""The two ledgers and the evidence, through random runs of everything that changes them."""

from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from annotation.models import Answer, Assignment, Bonus, Budget, Campaign, Entry, Worker
from annotation.services import answers, fingerprints, leases, projects, recovery, workers
from annotation.services.paid import ledger
from tests.site.conftest import Person
from training.errors import PoserError

CENT = 10_000
PICK = st.integers(0, 59)


def total(rows, name):
    return rows.aggregate(sum=Sum(name, default=0))["sum"]


class RolledBack(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)


class Crowd(RolledBack):
    def __init__(self, project):
        super().__init__()
        self.project = project
        self.people = list(project.workers.order_by("pk").values_list("pk", flat=True))
        self.offered = list(
            Assignment.objects.filter(state="held").order_by("pk").values_list("worker", "question")
        )
        self.said, self.excluded = {}, set()
        self.seen = self._counted(), fingerprints.of(project)

    @rule(pick=PICK)
    def ask(self, pick):
        worker = Worker.objects.get(pk=self.people[pick % len(self.people)])
        held = leases.next_questions(worker)
        assert not (held and worker.is_excluded)
        self.offered += [(worker.pk, each.pk) for each in held if each.purpose != "practice"]

    @rule(pick=PICK, value=st.sampled_from(["agree", "disagree", "idk"]), times=st.integers(1, 2))
    def answer(self, pick, value, times):
        """Any question ever offered, so also late, again, and after an exclusion."""
        worker, question = self.offered[pick % len(self.offered)]
        for _ in range(times):
            answers.record(Worker.objects.get(pk=worker), question, value, 900)
        self.said.setdefault((worker, question), value)

    @rule(pick=PICK)
    def expire(self, pick):
        own = Assignment.objects.filter(worker=self.people[pick % len(self.people)])
        own.update(expires_at=timezone.now() - timedelta(seconds=1))
        recovery.sweep()
        assert not own.filter(state="held").exists()

    @rule(pick=PICK)
    def exclude_or_let_back(self, pick):
        worker = Worker.objects.get(pk=self.people[pick % len(self.people)])
        self.excluded ^= {worker.pk}
        workers.set_excluded(worker, worker.pk in self.excluded)

    @rule(spare=st.sampled_from([-1, 0, 1, CENT, 5 * CENT]), price=st.integers(1, 3))
    def change_budget(self, spare, price):
        before = Budget.objects.get()
        limit = max(0, before.reserved + before.spent + spare)
        with suppress(PoserError):
            projects.set_budget(self.project, {"limit": limit, "answer_price": price * CENT})
        fits = limit >= before.reserved + before.spent
        assert Budget.objects.get().limit == (limit if fits else before.limit)

    @invariant()
    def the_books_equal_the_rows_and_keep_to_the_limit(self):
        budget, held = Budget.objects.get(), Assignment.objects.filter(state="held")
        assert budget.reserved == total(held, "price")
        assert budget.spent == total(Answer.objects, "cost")
        assert budget.reserved + budget.spent <= budget.limit
        assert not held.exclude(question__state="held").exists()
        assert not held.filter(worker__is_excluded=True).exists()

    @invariant()
    def each_first_answer_is_kept_once_and_counts_unless_excluded(self):
        stored = Answer.objects.values_list("assignment__worker", "assignment__question", "value")
        assert sorted(stored) == sorted((*key, value) for key, value in self.said.items())
        assert total(Worker.objects, "answered") == len(self.said)
        counted, fingerprint = self._counted(), fingerprints.of(self.project)
        assert counted == {key for key in self.said if key[0] not in self.excluded}
        assert counted == self.seen[0] or fingerprint != self.seen[1], "A fit would look current."
        self.seen = counted, fingerprint

    def _counted(self):
        return set(Answer.counted().values_list("assignment__worker", "assignment__question"))


def test_the_links_budget_and_the_evidence_hold_whatever_happens(start):
    project = start("--budget", "0.09", "--outline", "none")
    for _ in range(3):
        Person(project).held()

    run_state_machine_as_test(
        lambda: Crowd(project), settings=settings(max_examples=12, stateful_step_count=25)
    )


class Cash(RolledBack):
    PRICE = 40

    def __init__(self, project):
        super().__init__()
        self.project = project

    @initialize(budget=st.integers(40, 300))
    def publish(self, budget):
        terms = {"minutes": 2, "questions": 7, "reward": 30, "price": self.PRICE, "at_once": 5}
        made = self.project.campaigns.create(state="live", budget=budget, **terms)
        self.tasks = [made.submissions.create(remote_id=number) for number in range(6)]
        self.pk, self.paid, self.bonuses, self.costs = made.pk, set(), [], {}
        self.corrected, self.is_all_ordered = 0, True

    @property
    def campaign(self):
        """With the amounts of a process that has not seen the latest changes."""
        return Campaign(pk=self.pk)

    @rule(count=st.integers(0, 4))
    def offer(self, count):
        before = Campaign.objects.get()
        ledger.add_places(self.campaign, count)
        added = Campaign.objects.get().places - before.places
        assert added == min(count, before.available // self.PRICE)

    @rule(kept=st.integers(0, 3))
    def take_down(self, kept):
        ledger.release_places(self.campaign, kept)

    @rule(taken=st.integers(0, 6))
    def tasks_come_back(self, taken):
        lacking = ledger.hold_for_returns(self.campaign, taken)
        after = Campaign.objects.get()
        assert lacking == max(0, taken - after.places_held)
        assert not lacking or after.available < self.PRICE

    @rule(pick=st.integers(0, 5), has_place=st.booleans())
    def pay(self, pick, has_place):
        is_held = has_place and Campaign.objects.get().places_held > 0
        self.is_all_ordered &= pick in self.paid or is_held
        ledger.pay_task(self.campaign, self.tasks[pick], has_place=has_place)
        self.paid.add(pick)

    @rule(price=st.integers(1, 60))
    def grant_a_bonus(self, price):
        with ledger.locked(campaign := self.campaign):
            if price <= campaign.available:
                bonuses = self.tasks[0].bonuses
                self.bonuses.append(bonuses.create(key=len(self.bonuses), amount=1, price=price))
                ledger.reserve_bonus(campaign, self.bonuses[-1])

    @precondition(lambda self: self.bonuses)
    @rule(pick=PICK, is_paid=st.booleans())
    def settle_a_bonus(self, pick, is_paid):
        bonus = Bonus.objects.get(pk=self.bonuses[pick % len(self.bonuses)].pk)
        self.is_all_ordered &= not (is_paid and bonus.state == "failed")
        ledger.settle_bonus(self.campaign, bonus, bonus.price if is_paid else None)
        if is_paid:
            self.costs[bonus.pk] = bonus.price

    @rule(cents=st.integers(-2, 2))
    def fees_are_rounded(self, cents):
        with ledger.locked(campaign := self.campaign):
            if campaign.spent + cents >= 0:
                ledger.correct(campaign, campaign.spent + cents)
                self.corrected += cents
                self.is_all_ordered &= cents <= 0

    @invariant()
    def the_books_equal_the_lines_and_only_what_was_not_ordered_overruns(self):
        campaign, unsettled = Campaign.objects.get(), Bonus.objects.filter(state="wanted")
        assert campaign.reserved == total(Entry.objects, "reserved")
        assert campaign.reserved == campaign.places_held * self.PRICE + total(unsettled, "price")
        assert campaign.spent == total(Entry.objects, "spent")
        assert (
            campaign.spent
            == len(self.paid) * self.PRICE + sum(self.costs.values()) + self.corrected
        )
        assert campaign.overrun == max(0, campaign.reserved + campaign.spent - campaign.budget)
        assert not (self.is_all_ordered and campaign.overrun)


def test_a_campaigns_ledger_holds_whatever_happens():
    project = projects.get_or_create("paid")

    run_state_machine_as_test(
        lambda: Cash(project), settings=settings(max_examples=15, stateful_step_count=25)
    )
