"""For looking things up. Evidence is read-only; only a project's settings can be changed."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils.html import format_html

from annotation import models
from annotation.channels import link
from annotation.services import access, projects
from training.money import usd


class ReadOnlyAdmin(admin.ModelAdmin):
    project_lookup = "project"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        visible = {
            f"{self.project_lookup}__in": access.projects_of(request.user, models.Role.RESEARCHER)
        }
        return super().get_queryset(request).filter(**visible)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(models.Project)
class ProjectAdmin(ReadOnlyAdmin):
    project_lookup = "pk"
    list_display = ["name", "state", "strategy", "reason"]
    readonly_fields = ["name", "state", "reason", "invite_link", "backbones"]
    fields = list(
        dict.fromkeys([*readonly_fields, "noun", *projects.QUESTION_SETTINGS, "max_rounds"])
    )

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return request.user.is_superuser

    def save_model(
        self, request: HttpRequest, obj: models.Project, form: ModelForm, change: bool
    ) -> None:
        changes = {name: form.cleaned_data[name] for name in form.changed_data}
        projects.configure(models.Project.objects.get(pk=obj.pk), changes)

    @admin.display
    def invite_link(self, project: models.Project) -> str:
        return format_html('<a href="{0}">{0}</a>', link.invite_url(project))


@admin.register(models.Budget)
class BudgetAdmin(ReadOnlyAdmin):
    list_display = fields = ("project", "budget_usd", "spent_usd", "answer_price_usd")

    def budget_usd(self, budget: models.Budget) -> float | None:
        return None if budget.limit is None else usd(budget.limit)

    def spent_usd(self, budget: models.Budget) -> float:
        return usd(budget.spent)

    def answer_price_usd(self, budget: models.Budget) -> float:
        return usd(budget.answer_price)


class ByImageAdmin(ReadOnlyAdmin):
    search_fields = ["image__paths__path"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("image__paths")

    def path(self, row: models.Label | models.Verdict | models.Question | models.AuditItem) -> str:
        return row.image.first_path if row.image else ""


@admin.register(models.Label)
class LabelAdmin(ByImageAdmin):
    list_display = ["path", "category", "confidence", "source", "status"]
    list_filter = ["project", "source"]


@admin.register(models.Verdict)
class VerdictAdmin(ByImageAdmin):
    list_display = ["path", "category", "created_at"]
    list_filter = ["project"]


@admin.register(models.Question)
class QuestionAdmin(ByImageAdmin):
    list_display = ["path", "proposed", "confidence", "round", "purpose", "state"]
    list_filter = ["project", "state", "purpose"]
    ordering = ["-round", "position"]


@admin.register(models.Answer)
class AnswerAdmin(ReadOnlyAdmin):
    list_display = ["id", "assignment__worker", "assignment__question", "value", "ms", "created_at"]
    list_select_related = ["assignment__worker", "assignment__question"]
    list_filter = ["project", "value"]


@admin.register(models.Assignment)
class AssignmentAdmin(ReadOnlyAdmin):
    project_lookup = "worker__project"
    list_display = ["id", "worker", "question", "state", "expires_at"]
    list_filter = ["worker__project", "state"]


@admin.register(models.Worker)
class WorkerAdmin(ReadOnlyAdmin):
    list_display = fields = ("id", "name", "project", "answered", "consented_at", "seen_at")
    list_filter = ["project"]


@admin.register(models.AuditItem)
class AuditItemAdmin(ByImageAdmin):
    project_lookup = "audit__project"
    list_display = ["path", "audit", "label", "weight"]


@admin.register(models.AuditVerdict)
class AuditVerdictAdmin(ReadOnlyAdmin):
    project_lookup = "item__audit__project"
    list_display = ["item", "label", "created_at"]


@admin.register(models.Invitation)
class InvitationAdmin(ReadOnlyAdmin):
    list_display = fields = ("note", "project", "role", "inviter", "expires_at")


for model, columns in {
    models.Attribute: ["name", "project", "state", "reason"],
    models.Membership: ["user", "project", "role"],
    models.Import: ["id", "project", "kind", "state", "error"],
    models.Report: ["image", "project", "reason", "is_open"],
    models.Audit: ["id", "project", "is_stratified", "created_at"],
    models.Category: ["name", "project"],
    models.Classifier: ["id", "project", "backbones", "created_at"],
    models.Image: ["sha256", "project"],
    models.ImagePath: ["path", "project", "image"],
    models.Job: ["id", "project", "kind", "state", "done", "total", "error"],
    models.Referral: ["image", "project", "rank", "cost"],
    models.Tuning: ["id", "project", "result", "account"],
    models.Round: ["number", "project", "size", "created_at"],
}.items():
    admin.site.register(model, ReadOnlyAdmin, list_display=columns, list_filter=["project"])
